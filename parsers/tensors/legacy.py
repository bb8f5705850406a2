"""Exact histograms with any number of bins, for the pictures of `gpulens tensors --png`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.views import Row
from parsers.core.sources.random_access import RandomAccessFile
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.analysis.rereading import reopened, tensor_of
from parsers.tensors.analysis.summary import unit_for
from parsers.tensors.analysis.tally import Tally
from parsers.tensors.records import dumps
from parsers.tensors.rows import stats

_MARGIN = 0.05


@dataclass(frozen=True)
class Binned:
    edges: Array
    counts: Array


def pictures(data: Data, bins: int) -> Iterator[tuple[str, dict[str, Binned | None]]]:
    """Each dump and each file of one tensor, with its histograms. None stands for nothing to draw."""
    for name, frame in data.derived(stats).groupby("file", sort=False):
        records = {record["name"]: record for record in rows_in(frame)}
        is_dump = frame["layer"].notna().any()
        if is_dump or len(records) == 1:
            with reopened(data, str(name)) as file:
                binned = {
                    part: _binned(file, records.get(part), bins)
                    for part in (dumps.TENSOR_NAMES if is_dump else records)
                }
            yield str(name), binned


def _binned(file: RandomAccessFile, record: Row | None, bins: int) -> Binned | None:
    if record is None or record["absmax"] is None:
        return None
    unit = unit_for(record["absmax"])
    low, high = record["min"] * unit, record["max"] * unit
    width = high - low or 1
    counts = np.zeros(bins)
    for values, weights in Tally(Matrix(file, tensor_of(record))):
        counts += np.histogram((values * unit - low) / width, bins, (-_MARGIN, 1 + _MARGIN), weights=weights)[0]
    with np.errstate(over="ignore"):
        return Binned((low + width * np.linspace(-_MARGIN, 1 + _MARGIN, bins + 1)) / unit, counts)
