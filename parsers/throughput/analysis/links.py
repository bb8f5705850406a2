"""Compares each nccl-tests run with others like it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array

BANDWIDTH_BOUND_BYTES = 1 << 20  # below this, latency decides, and it is noisy
SETUP = ("ranks", "groups", "nodes", "nodes_in_a_group", "gpu")  # only tests that agree in these are compared
SLOW_SHARE = 0.8  # of the median bandwidth of the other tests
_LARGEST_SIZES = 3  # a test must be slow at all of them: one dip is noise


@dataclass(frozen=True)
class Comparison:
    """A test's figures at the largest size that others measured too."""

    bytes: int
    busbw_gb_s: float
    usual_gb_s: float
    others: int  # the tests that it was compared with
    is_slow: bool

    @property
    def share(self) -> float:
        return self.busbw_gb_s / self.usual_gb_s if self.usual_gb_s else np.nan


def compare_tests(transfers: pd.DataFrame) -> dict[tuple[str, int], Comparison]:
    """For each test that has others like it, by its run and line. `transfers` are the rows of throughput.nccl."""
    comparisons: dict[tuple[str, int], Comparison] = {}
    for bandwidths in _comparable_tests(transfers):
        comparisons.update(_against_the_others(bandwidths))
    return comparisons


def _comparable_tests(transfers: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Bus bandwidth by test and size, for each set of tests with the same collective and SETUP."""
    usable = (transfers["bytes"] >= BANDWIDTH_BOUND_BYTES) & (transfers["status"] != "failed")
    large = transfers[usable & ~transfers["rows_are_guessed"]]
    large = large.assign(test=_collectives(large), hosts=large["hosts"].fillna("")).dropna(subset=["test", "ranks"])
    for _, rows in large.groupby(["test", *SETUP], dropna=False):
        bandwidths = rows.pivot_table("busbw_gb_s", index=["run", "test_line", "hosts"], columns="bytes", aggfunc="max")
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


def _against_the_others(bandwidths: pd.DataFrame) -> Iterator[tuple[tuple[str, int], Comparison]]:
    values = bandwidths.to_numpy()
    is_peer = _peers(values, [hosts.split() for _, _, hosts in bandwidths.index])
    for position, (run, line, _) in enumerate(bandwidths.index):
        others = values[is_peer & (np.arange(len(values)) != position)]
        measured_by_both = np.isfinite(values[position]) & np.isfinite(others).any(axis=0)
        largest = np.flatnonzero(measured_by_both)[-_LARGEST_SIZES:]
        if not len(largest):
            continue
        own = values[position, largest]
        usual = np.nanmedian(others[:, largest], axis=0)
        comparison = Comparison(
            bytes=int(bandwidths.columns[largest[-1]]),
            busbw_gb_s=own[-1],
            usual_gb_s=usual[-1],
            others=len(others),
            is_slow=bool((own < SLOW_SHARE * usual).all()),
        )
        yield (run, line), comparison


def _peers(values: Array, hosts_of_tests: Sequence[Sequence[str]]) -> Array:
    """Which tests set the usual bandwidth: as a rule, all.

    Two bad hosts of six are in most of the pairs, and would make the median slow. Their tests are then left out.
    """
    everyone = np.ones(len(values), bool)
    shared_sizes = np.flatnonzero(np.isfinite(values).mean(axis=0) > 0.5)
    if not len(shared_sizes):
        return everyone
    best_of_host: dict[str, float] = defaultdict(float)
    for hosts, bandwidth in zip(hosts_of_tests, values[:, shared_sizes[-1]], strict=True):
        if np.isfinite(bandwidth):
            for host in hosts:
                best_of_host[host] = max(best_of_host[host], bandwidth)
    if not best_of_host:
        return everyone
    usual_best = np.median(list(best_of_host.values()))
    weak_hosts = {host for host, best in best_of_host.items() if best < SLOW_SHARE * usual_best}
    is_sound = np.array([weak_hosts.isdisjoint(hosts) for hosts in hosts_of_tests])
    sound_tests_are_outnumbered = 0 < is_sound.mean() <= 0.5
    return is_sound if sound_tests_are_outnumbered else everyone
