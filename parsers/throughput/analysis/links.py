"""Finds the nccl-tests runs that are slower than others like them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

BANDWIDTH_BOUND_BYTES = 1 << 20  # below this, latency decides, and it is noisy
_SLOW_SHARE = 0.8  # of the median bandwidth of the other tests
_LARGEST_SIZES = 3  # a test must be slow at all of them: one dip is noise


@dataclass(frozen=True)
class SlowTest:
    """A slow test, with its figures at the largest size that others measured too."""

    run: str
    line: int
    bytes: int
    busbw_gb_s: float
    usual_gb_s: float
    others: int  # the tests that it was compared with


def slow_tests(transfers: pd.DataFrame) -> Iterator[list[SlowTest]]:
    """For each set of comparable tests, the slow ones. `transfers` are the rows of throughput.nccl."""
    for bandwidths in _comparable_tests(transfers):
        yield list(_below_the_others(bandwidths))


def _comparable_tests(transfers: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Bus bandwidth by test and size, for each set of tests with the same collective, ranks, nodes and GPU."""
    usable = (transfers["bytes"] >= BANDWIDTH_BOUND_BYTES) & (transfers["status"] != "failed")
    large = transfers[usable]
    large = large.assign(test=_collectives(large)).dropna(subset=["test", "ranks"])
    for _, rows in large.groupby(["test", "ranks", "nodes", "gpu"], dropna=False):
        bandwidths = rows.pivot_table(values="busbw_gb_s", index=["run", "test_line"], columns="bytes", aggfunc="max")
        if len(bandwidths) > 1:
            yield bandwidths


def _collectives(transfers: pd.DataFrame) -> "pd.Series[str]":
    """A label for each row's collective, since collectives differ by more than a bad link does.

    A test without a name is labelled by busbw ÷ algbw. That tells only the reductions apart, so others get no label.
    """
    ratios = transfers["busbw_gb_s"] / transfers["algbw_gb_s"]
    ratio_of_test = ratios.groupby([transfers["run"], transfers["test_line"]]).transform("median")
    is_reduction = transfers["redop"].notna() & (transfers["redop"] != "none")
    return transfers["test"].fillna(ratio_of_test.round(1).astype("str").where(is_reduction))


def _below_the_others(bandwidths: pd.DataFrame) -> Iterator[SlowTest]:
    values = bandwidths.to_numpy()
    for position, (run, line) in enumerate(bandwidths.index):
        others = np.delete(values, position, axis=0)
        measured_by_both = np.isfinite(values[position]) & np.isfinite(others).any(axis=0)
        largest = np.flatnonzero(measured_by_both)[-_LARGEST_SIZES:]
        if not len(largest):
            continue
        own = values[position, largest]
        usual = np.nanmedian(others[:, largest], axis=0)
        if (own < _SLOW_SHARE * usual).all():
            size = int(bandwidths.columns[largest[-1]])
            yield SlowTest(run, line, bytes=size, busbw_gb_s=own[-1], usual_gb_s=usual[-1], others=len(others))
