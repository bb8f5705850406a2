"""Exact histograms with any number of bins, for the pictures of `gpulens tensors --png`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.views import Row
from parsers.core.sources.random_access import RandomAccessFile
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.tensors.analysis.finite_values import FiniteValues
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.analysis.rereading import reopened, tensor_of
from parsers.tensors.analysis.summary import normalising_factor
from parsers.tensors.records import dumps
from parsers.tensors.rows import stats

_MARGIN = 0.05  # of the values' range, added at each end


@dataclass(frozen=True)
class ExactHistogram:
    edges: Array
    counts: Array


def pictures(data: Data, bins: int) -> Iterator[tuple[str, dict[str, ExactHistogram | None]]]:
    """Each dump and each file of one tensor, with its histograms by name. None stands for nothing to draw."""
    for file_name, tensors in data.derived(stats).groupby("file", sort=False):
        records = {record["name"]: record for record in rows_in(tensors)}
        is_dump = tensors["layer"].notna().any()
        if not is_dump and len(records) > 1:
            continue
        names = dumps.TENSOR_NAMES if is_dump else tuple(records)
        with reopened(data, str(file_name)) as file:
            histograms = {name: _histogram(file, records.get(name), bins) for name in names}
        yield str(file_name), histograms


def _histogram(file: RandomAccessFile, record: Row | None, bins: int) -> ExactHistogram | None:
    if record is None or record["absmax"] is None:
        return None
    factor = normalising_factor(record["absmax"])
    low, high = record["min"] * factor, record["max"] * factor
    width = (high - low) or 1
    counts = np.zeros(bins)
    for values, weights in FiniteValues(Matrix(file, tensor_of(record))):
        fractions = (values * factor - low) / width
        more_counts, _ = np.histogram(fractions, bins, range=(-_MARGIN, 1 + _MARGIN), weights=weights)
        counts += more_counts
    edge_fractions = np.linspace(-_MARGIN, 1 + _MARGIN, bins + 1)
    with np.errstate(over="ignore"):  # the margin may lie beyond the range of float64
        edges = (low + width * edge_fractions) / factor
    return ExactHistogram(edges, counts)
