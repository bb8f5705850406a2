"""What can be wrong in scale logs, in a model's quantisers and in Transformer Engine's statistics."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data
from parsers.scales.findings import quantisers, scale_logs, underflow
from parsers.scales.records import QUANTISERS, SCALES, STATISTICS


def findings(data: Data) -> Iterator[Finding]:
    for records, module in ((SCALES, scale_logs), (QUANTISERS, quantisers), (STATISTICS, underflow)):
        if data.count(records):
            yield from module.findings(data)
