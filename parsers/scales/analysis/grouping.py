"""Exact statistics for each group of millions of records, in little memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from parsers.core.model.figures import Array

# Groups are worked on in blocks of about this many values, which stay in the processor's cache.
_BLOCK = 1 << 16


@dataclass(frozen=True)
class Groups:
    keys: pd.DataFrame  # a row for each group
    order: Array  # the records' positions, group after group, in log order within each
    bounds: Array  # where each group starts in `order`, and where the last ends

    @property
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    def members(self, group: int) -> Array:
        return self.order[self.bounds[group] : self.bounds[group + 1]]

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """The positions and the sizes of a few groups at a time."""
        cuts = np.unique(np.searchsorted(self.bounds, [*range(0, self.bounds[-1], _BLOCK), self.bounds[-1]]))
        for first, end in pairwise(cuts):
            yield self.order[self.bounds[first] : self.bounds[end]], np.diff(self.bounds[first : end + 1])


def group_by(keys: pd.DataFrame) -> Groups:
    """By categorical columns. Arrow sorts small codes by counting, stably and many times faster than groupby."""
    codes, count = np.zeros(len(keys), np.uint8), 1
    for _, column in keys.items():
        if (size := len(column.cat.categories)) > 1:
            count *= size
            codes = codes.astype(np.min_scalar_type(count)) * size
            codes += column.cat.codes.to_numpy().astype(codes.dtype)
    order = pc.sort_indices(codes).to_numpy().astype(np.min_scalar_type(-len(codes) - 1))
    return groups_of_sorted(keys, order, np.sort(codes, kind="stable"))


def groups_of_sorted(keys: pd.DataFrame, order: Array, sorted_codes: Array) -> Groups:
    starts = np.flatnonzero(np.r_[True, sorted_codes[1:] != sorted_codes[:-1]])[: len(order)]
    return Groups(keys.take(order[starts]).reset_index(drop=True), order, np.append(starts, len(order)))


def percentile_name(percentile: float) -> str:
    """`p99_9`."""
    return "p" + np.format_float_positional(percentile, trim="-").replace(".", "_")


def describe(values: Array, groups: Groups, percentiles: Sequence[float]) -> pd.DataFrame:
    """A row for each group, over its finite values."""
    names = ["finite", "min", "max", "mean", "std", "kurtosis", "outlier_frac_3std", *map(percentile_name, percentiles)]
    blocks = [_describe_block(values.take(positions), sizes, percentiles) for positions, sizes in groups.blocks()]
    return pd.DataFrame(np.concatenate(blocks) if blocks else np.empty((0, len(names))), columns=names)


def count_where(holds: Array, groups: Groups) -> Array:
    """For each group, how many of its records the mask holds for."""
    return np.add.reduceat(holds[groups.order], groups.bounds[:-1], dtype=np.int64)


@np.errstate(all="ignore")  # squares of absurd values overflow, and then the figure is rightly empty
def _describe_block(values: Array, sizes: Array, percentiles: Sequence[float]) -> Array:
    finite = np.isfinite(values)
    if not finite.all():
        sizes = np.add.reduceat(finite, np.cumsum(sizes) - sizes, dtype=np.int64)
        values = values[finite]
    result = np.full((len(sizes), 7 + len(percentiles)), np.nan)
    result[:, 0] = sizes
    filled = sizes > 0
    sizes = sizes[filled]
    starts = np.cumsum(sizes) - sizes
    for start, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
        values[start : start + size].sort()

    def means(of: Array) -> Array:
        sums: Array = np.add.reduceat(of, starts, dtype=np.float64)
        return sums / sizes

    low, high = values[starts], values[starts + sizes - 1]
    # The mean of equal values can be off in its last bit, which would pass for spread.
    varies = low < high
    mean = np.where(varies, means(values), low)
    squares = np.square(values - np.repeat(mean, sizes))
    variance = means(squares)
    kurtosis = np.where(varies, means(np.square(squares)) / variance**2 - 3, np.nan)
    outliers = np.where(varies, means(squares > np.repeat(9 * variance, sizes)), np.nan)
    columns = [low, high, mean, np.sqrt(variance), kurtosis, outliers]
    for percentile in percentiles:
        place = (sizes - 1) * (percentile / 100)
        below, above = values[starts + np.floor(place).astype(int)], values[starts + np.ceil(place).astype(int)]
        columns.append(below + (above - below) * (place % 1))
    result[filled, 1:] = np.column_stack(columns)
    return result
