"""The statistics that Transformer Engine logs through nvdlfw_inspect."""

import re

import pyarrow as pa

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import to_numbers
from parsers.scales.records import STATISTICS

_TENSOR = "activation|gradient|weight|output|wgrad|dgrad"
_VALUE = r"[-+]?(?:\d{1,400}(?:\.\d{1,400})?(?:e[-+]?\d{1,3})?|nan|inf)"
# The layer's name is greedy, since it may hold a tensor's name too.
_RECORD = (
    rf"(?:^|\s)(?P<layer>\S+)_(?P<tensor>{_TENSOR})_(?P<statistic>\S+)"
    rf"\s+iteration=(?P<iteration>\d{{1,15}})\s+value=(?P<value>{_VALUE})\s*$"
)
_ALL_DECIMALS = re.compile(r"value=-?(?:\d+\.\d{4}|nan|inf)$")


class EngineStatistics(TextReader):
    format = "Transformer Engine statistics"
    signature = rf"_(?:{_TENSOR})_\S+\s+iteration=\d"

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        own = chunk.lines.matching(self.signature)
        fields, damaged = own.extract(_RECORD)
        batch.reject_all(damaged, "expected a name, iteration=N and value=X")
        numbers = {"iteration": to_numbers(fields["iteration"], pa.int64()), "value": to_numbers(fields["value"])}
        batch.add(STATISTICS, **(fields | numbers))
        batch.records += len(fields["line"])
        return len(own) == len(chunk.lines)

    def is_whole(self, line: str) -> bool:
        return bool(_ALL_DECIMALS.search(line))
