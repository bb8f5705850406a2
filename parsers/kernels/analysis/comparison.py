"""What makes two runs comparable: times for one step of one rank, and what they ran on.

Without step marks, two traces hold chance amounts of work. The baseline's whole trace is then the unit, and the other
is scaled to as much work.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.busy import PARTS
from parsers.kernels.analysis.steps import time_in_steps
from parsers.kernels.analysis.totals import totals_by, totals_by_track
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, kernels_of, tracks_of, with_owners, within_steps
from parsers.kernels.records import COMPUTE

Kernels = Callable[[Data], pd.DataFrame]

_SUMS_OF_A_RANK = (
    *("kernels", "comm_calls", "last_arrivals"),
    *("comm_ms", "compute_ms", "wait_ms", "lateness_ms", "idle_ms"),
)
_LEAST_SHARED = 0.5  # of each side's compute time, in kernels that both have
# Where a trace begins and ends within a step changes a kernel's calls by less than this factor.
_MOST_CHANCE_CALLS = 1.5
_LEAST_SHARE_TO_VOTE = 0.01  # of the shared kernels' time


def has_step_marks(data: Data) -> bool:
    return bool(tracks_of(data)["first_step"].notna().any())


def relative_work(data: Data, baseline: Data) -> float | None:
    """How many of the baseline's units of work one of these holds. None if they share too few kernels to say."""
    if data is baseline or (has_step_marks(data) and has_step_marks(baseline)):
        return 1
    own, usual = (side.derived(_per_step, _compute_kernels, "name").set_index("name") for side in (data, baseline))
    shared = own.index.intersection(usual.index)
    if not all(side["total_ms"][shared].sum() > _LEAST_SHARED * side["total_ms"].sum() for side in (own, usual)):
        return None
    ratios = (own["calls"][shared] / usual["calls"][shared]).to_numpy(float)
    weights = usual["total_ms"][shared].to_numpy(float)
    return _agreed_ratio(ratios, weights / weights.sum())


def _agreed_ratio(ratios: Array, shares: Array) -> float:
    """The ratio of calls that most kernels agree on. Time only breaks a tie: the largest is the one that is tuned."""
    votes = (shares >= _LEAST_SHARE_TO_VOTE) + shares
    median = np.quantile(ratios, 0.5, weights=votes, method="inverted_cdf")
    agrees = (ratios >= median / _MOST_CHANCE_CALLS) & (ratios <= median * _MOST_CHANCE_CALLS)
    return float(np.average(ratios[agrees], weights=shares[agrees]))


def _scale(data: Data, baseline: Data) -> float:
    """What times are divided by. Unlike traces stay as they are, and the comparison's first lines say so."""
    return relative_work(data, baseline) or 1


def totals_per_step(kernels: Kernels, key: str) -> Callable[[Data, Data], pd.DataFrame]:
    """The comparable rows of a view that sums some kernels by one of their columns."""

    def comparable(data: Data, baseline: Data) -> pd.DataFrame:
        rows = data.derived(_per_step, kernels, key)
        if data is baseline or (has_step_marks(data) and has_step_marks(baseline)):
            return rows
        usual = baseline.derived(_per_step, kernels, key)
        return _at_the_baselines_calls(rows, usual, key, _scale(data, baseline))

    return comparable


def _at_the_baselines_calls(rows: pd.DataFrame, usual: pd.DataFrame, key: str, work: float) -> pd.DataFrame:
    """Each row's time for as many calls as the baseline has, so that fewer calls are no gain.

    More calls than chance explains stay a loss. Far fewer and far longer ones were fused, and count as they are.
    """
    usual = rows[[key]].astype("str").merge(usual.astype({key: "str"}), how="left", on=key)
    calls = rows["calls"] / work
    are_longer = rows["mean_ms"] > _MOST_CHANCE_CALLS * usual["mean_ms"]
    are_fused = are_longer & (calls < usual["calls"] / _MOST_CHANCE_CALLS)
    calls = usual["calls"].where((calls <= _MOST_CHANCE_CALLS * usual["calls"]) & ~are_fused, calls)
    factor = calls / rows["calls"]
    # Calls of one kernel differ in size, so another choice of them has another mean.
    sampling_error = np.hypot(rows["mean_error_ms"], usual["mean_error_ms"]) * calls
    is_the_same_choice = np.isclose(factor, 1)
    return rows.assign(
        total_ms=rows["total_ms"] * factor,
        std_ms=rows["std_ms"] * factor,
        total_error_ms=np.where(is_the_same_choice, 0, sampling_error),
    )


def sums_per_step(rows_of: Kernels, sums: tuple[str, ...]) -> Callable[[Data, Data], pd.DataFrame]:
    """The comparable rows of a view with sums over whole traces."""

    def comparable(data: Data, baseline: Data) -> pd.DataFrame:
        rows = data.derived(rows_of)
        steps_of_runs = _step_counts(data).groupby(tracks_of(data)["run"]).sum()
        units = rows["run"].map(steps_of_runs).astype(float) * _scale(data, baseline)
        return rows.assign(**{name: rows[name].astype(float) / units for name in sums})

    return comparable


def ranks_per_step(data: Data, baseline: Data) -> pd.DataFrame:
    rows = _keyed_by_rank(data.derived(totals_by_track))
    units = rows["track"].map(_step_counts(data)).astype(float) * _scale(data, baseline)
    return rows.assign(**{name: rows[name].astype(float) / units for name in _SUMS_OF_A_RANK})


def mean_steps(data: Data, baseline: Data) -> pd.DataFrame:
    """Each rank's mean step, since two runs seldom trace the same step numbers."""
    sums = data.derived(time_in_steps)
    units = sums["steps"].clip(lower=1).astype(float) * _scale(data, baseline)
    means = sums[["span_ms", *PARTS]].div(units, axis=0)
    means["span_error_ms"] = sums["span_std_ms"] / units**0.5
    means["idle_frac"] = means["idle_ms"] / means["span_ms"]
    means["exposed_comm_frac"] = means["exposed_comm_ms"] / means["span_ms"]
    return _keyed_by_rank(with_owners(data, means.reset_index())).assign(step=None)


def setup(data: Data) -> dict[str, str]:
    """The facts in which two runs should agree if they are to be compared."""
    tracks = tracks_of(data)
    facts = {}
    if gpus := ", ".join(sorted(tracks["gpu"].dropna().unique())):
        facts["GPU"] = gpus

    declared_sizes = tracks["world_size"].dropna()
    if len(declared_sizes):
        facts["world size"] = str(declared_sizes.max())
    else:
        facts["world size"] = str(tracks["member"].nunique(dropna=False))
    return facts


def _compute_kernels(data: Data) -> pd.DataFrame:
    return kernels_of(data, COMPUTE)


def _step_counts(data: Data) -> "pd.Series[int]":
    """The steps of each track that has GPU events. A trace without step marks counts as one step."""
    return events_of(data).groupby("track")["step"].nunique().clip(lower=1)


def _per_step(data: Data, kernels_in: Kernels, key: str) -> pd.DataFrame:
    tracks = tracks_of(data)
    kernels = within_steps(data, kernels_in(data))
    rows = totals_by(data, kernels, key)

    step_counts = _step_counts(data)
    by_run = tracks.loc[step_counts.index].assign(steps=step_counts).groupby("run")
    steps_of_all_ranks = rows["run"].map(by_run["steps"].sum()).astype(float)
    ranks = rows["run"].map(by_run["member"].nunique(dropna=False)).astype(float)
    rows["calls"] = rows["calls"] / steps_of_all_ranks
    rows["total_ms"] /= steps_of_all_ranks
    rows["std_ms"] *= ranks / steps_of_all_ranks  # it is of one rank's total, so only one rank's steps divide it

    errors = _standard_errors(kernels.join(tracks[["run", "window"]], on="track"), key)
    rows = rows.merge(errors, how="left", on=["run", key])
    return rows.assign(total_error_ms=(rows["total_error_ms"] / steps_of_all_ranks).fillna(0))


def _standard_errors(kernels: pd.DataFrame, key: str) -> pd.DataFrame:
    """That of each total, from how it varies between steps, and that of each mean. Variation by rank is no noise."""
    step_totals = kernels.groupby(["run", key, "window", "step"], dropna=False)["dur_ns"].sum()
    by_key = step_totals.groupby(["run", key], dropna=False)
    errors = {
        "total_error_ms": by_key.std() * by_key.size() ** 0.5,
        "mean_error_ms": kernels.groupby(["run", key], dropna=False)["dur_ns"].sem().fillna(0),
    }
    return (pd.DataFrame(errors) / NS_PER_MS).reset_index()


def _keyed_by_rank(rows: pd.DataFrame) -> pd.DataFrame:
    """Clears the device where the rank is known, so that a rank meets itself in a run that gave it another device."""
    return rows.assign(device=rows["device"].where(rows["rank"].isna()))
