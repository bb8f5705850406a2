"""What can be wrong in tensors. The rules work from the records, and never read a file's content."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data
from parsers.tensors.findings.bad_scale import bad_scale
from parsers.tensors.findings.broken_checkpoint import broken_checkpoint
from parsers.tensors.findings.non_finite import non_finite
from parsers.tensors.findings.quantisation_loss import quantisation_loss

_RULES = (non_finite, broken_checkpoint, bad_scale, quantisation_loss)


def findings(data: Data) -> Iterator[Finding]:
    for rule in _RULES:
        yield from rule(data)
