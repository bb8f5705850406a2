"""Exact statistics for each group of millions of records, in little memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from parsers.core.model.figures import Array

# Groups are worked on in slices of about this many values, which stay in the processor's cache.
_SLICE_VALUES = 1 << 16

_STATISTICS = ("min", "max", "mean", "std", "kurtosis", "outlier_frac_3std")
_OUTLIER_DEVIATIONS = 3
_NORMAL_KURTOSIS = 3


@dataclass(frozen=True)
class Groups:
    keys: pd.DataFrame  # a row for each group
    order: Array  # the records' positions, group after group, in log order within each
    bounds: Array  # where each group starts in `order`, and where the last ends

    @property
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    def members(self, group: int) -> Array:
        """The positions of a group's records."""
        return self.order[self.bounds[group] : self.bounds[group + 1]]

    def slices(self) -> Iterator[tuple[Array, Array]]:
        """A few whole groups at a time: the positions of their records, and their sizes."""
        total = self.bounds[-1]
        even_cuts = [*range(0, total, _SLICE_VALUES), total]
        cuts_between_groups = np.unique(np.searchsorted(self.bounds, even_cuts))
        for first, stop in pairwise(cuts_between_groups):
            bounds = self.bounds[first : stop + 1]
            yield self.order[bounds[0] : bounds[-1]], np.diff(bounds)


def group_by(keys: pd.DataFrame) -> Groups:
    """Group records by categorical columns."""
    codes = _combined_codes(keys)
    # Arrow sorts small codes by counting, stably and many times faster than groupby.
    order = pc.sort_indices(codes).to_numpy()
    smallest_signed_type = np.min_scalar_type(-len(codes) - 1)
    order = order.astype(smallest_signed_type)
    return groups_of_sorted(keys, order, np.sort(codes, kind="stable"))


def groups_of_sorted(keys: pd.DataFrame, order: Array, sorted_codes: Array) -> Groups:
    """Group records by their codes, given the order that sorts those."""
    starts_group = np.ones(len(order), bool)
    starts_group[1:] = sorted_codes[1:] != sorted_codes[:-1]
    starts = np.flatnonzero(starts_group)
    group_keys = keys.take(order[starts]).reset_index(drop=True)
    return Groups(group_keys, order, bounds=np.append(starts, len(order)))


def count_where(mask: Array, groups: Groups) -> Array:
    """For each group, how many of its records the mask holds for."""
    return np.add.reduceat(mask[groups.order], groups.bounds[:-1], dtype=np.int64)


def share_above(values: Array, groups: Groups, limits: Array) -> "pd.Series[float]":
    """For each group, the share of its values that exceed its own limit."""
    limit_of_record = np.empty(len(values))
    limit_of_record[groups.order] = np.repeat(limits, groups.sizes)
    return pd.Series(count_where(values > limit_of_record, groups) / groups.sizes)


def percentile_name(percentile: float) -> str:
    """`p99_9` for 99.9."""
    return "p" + np.format_float_positional(percentile, trim="-").replace(".", "_")


def describe(values: Array, groups: Groups, percentiles: Sequence[float]) -> pd.DataFrame:
    """A row for each group: how many of its values are `finite`, and the statistics and percentiles of those."""
    names = ["finite", *_STATISTICS, *map(percentile_name, percentiles)]
    pieces = [_describe_slice(values.take(positions), sizes, percentiles) for positions, sizes in groups.slices()]
    table = np.concatenate(pieces) if pieces else np.empty((0, len(names)))
    return pd.DataFrame(table, columns=names)


def _combined_codes(keys: pd.DataFrame) -> Array:
    """One number for each record's combination of categories, in the smallest type that holds them all."""
    codes = np.zeros(len(keys), np.uint8)
    combinations = 1
    for _, column in keys.items():
        categories = len(column.cat.categories)
        if categories > 1:
            combinations *= categories
            codes = codes.astype(np.min_scalar_type(combinations)) * categories
            codes += column.cat.codes.to_numpy().astype(codes.dtype)
    return codes


@np.errstate(all="ignore")  # squares of absurd values overflow, and then the figure is rightly empty
def _describe_slice(values: Array, sizes: Array, percentiles: Sequence[float]) -> Array:
    """The rows of `describe` for groups whose values lie one after the other. It reorders `values`."""
    finite = np.isfinite(values)
    if not finite.all():
        sizes = np.add.reduceat(finite, _starts(sizes), dtype=np.int64)
        values = values[finite]
    has_values = sizes > 0
    groups = _SortedGroups(values, sizes[has_values])
    columns = groups.statistics() + [groups.percentile(percentile) for percentile in percentiles]
    table = np.full((len(sizes), 1 + len(columns)), np.nan)
    table[:, 0] = sizes
    table[has_values, 1:] = np.column_stack(columns)
    return table


class _SortedGroups:
    """Groups of finite values, none of them empty. Each is sorted in place."""

    def __init__(self, values: Array, sizes: Array) -> None:
        self._values = values
        self._sizes = sizes
        self._starts = _starts(sizes)
        several = sizes > 1
        for start, size in zip(self._starts[several].tolist(), sizes[several].tolist(), strict=True):
            values[start : start + size].sort()

    def statistics(self) -> list[Array]:
        """A column for each of _STATISTICS."""
        low = self._values[self._starts]
        high = self._values[self._starts + self._sizes - 1]
        # The mean of equal values can be off in its last bit, which would pass for spread.
        varies = low < high
        mean = np.where(varies, self._means(self._values), low)
        squares = np.square(self._values - np.repeat(mean, self._sizes))
        variance = self._means(squares)
        kurtosis = self._means(np.square(squares)) / variance**2 - _NORMAL_KURTOSIS
        is_outlier = squares > np.repeat(_OUTLIER_DEVIATIONS**2 * variance, self._sizes)
        outlier_share = self._means(is_outlier)
        kurtosis[~varies] = np.nan
        outlier_share[~varies] = np.nan
        return [low, high, mean, np.sqrt(variance), kurtosis, outlier_share]

    def percentile(self, percentile: float) -> Array:
        """Each group's percentile, interpolated linearly between the two nearest values."""
        position = (self._sizes - 1) * (percentile / 100)
        below = self._values[self._starts + np.floor(position).astype(int)]
        above = self._values[self._starts + np.ceil(position).astype(int)]
        interpolated: Array = below + (above - below) * (position % 1)
        return interpolated

    def _means(self, per_value: Array) -> Array:
        sums: Array = np.add.reduceat(per_value, self._starts, dtype=np.float64)
        return sums / self._sizes


def _starts(sizes: Array) -> Array:
    starts: Array = np.cumsum(sizes) - sizes
    return starts
