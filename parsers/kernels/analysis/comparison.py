"""What makes two runs comparable: times for one step of one rank, and what they ran on."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.steps import PARTS, step_times
from parsers.kernels.analysis.totals import totals_by_name, totals_by_track
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, kernels_of, tracks_of, within_steps
from parsers.kernels.records import COMM, COMPUTE

_SUMS_OF_A_RANK = ("kernels", "comm_calls", "comm_ms", "compute_ms", "wait_ms", "lateness_ms", "last_arrivals")


def nccl_per_step(data: Data) -> pd.DataFrame:
    return _names_per_step(data, COMM)


def compute_per_step(data: Data) -> pd.DataFrame:
    return _names_per_step(data, COMPUTE)


def ranks_per_step(data: Data) -> pd.DataFrame:
    rows = _keyed_by_rank(data.derived(totals_by_track))
    steps = rows["track"].map(_step_counts(data)).astype(float)
    return rows.assign(**{name: rows[name].astype(float) / steps for name in _SUMS_OF_A_RANK})


def mean_steps(data: Data) -> pd.DataFrame:
    """Each rank's mean step, since two runs seldom trace the same step numbers."""
    with_work = data.derived(step_times).query("span_ms > 0")
    rows = _keyed_by_rank(within_steps(data, with_work))
    means = rows.groupby(["run", "rank", "device", "member", "window"], dropna=False)[["span_ms", *PARTS]].mean()
    return means.reset_index().assign(step=None)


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

    if tracks["first_step"].notna().any():
        facts["unit of time"] = "a step"
    else:
        facts["unit of time"] = "a whole trace without step marks"
        facts["unmarked length in GPU events"] = f"{tracks['events'].mean():,.0f}"
    return facts


def _step_counts(data: Data) -> "pd.Series[int]":
    """The steps of each track that has GPU events. A trace without step marks counts as one step."""
    return events_of(data).groupby("track")["step"].nunique().clip(lower=1)


def _names_per_step(data: Data, category: int) -> pd.DataFrame:
    tracks = tracks_of(data)
    kernels = within_steps(data, kernels_of(data, category))
    rows = totals_by_name(data, kernels)

    step_counts = _step_counts(data)
    by_run = tracks.loc[step_counts.index].assign(steps=step_counts).groupby("run")
    steps_of_all_ranks = rows["run"].map(by_run["steps"].sum()).astype(float)
    ranks = rows["run"].map(by_run["member"].nunique(dropna=False)).astype(float)
    rows["calls"] = rows["calls"] / steps_of_all_ranks
    rows["total_ms"] /= steps_of_all_ranks
    rows["std_ms"] *= ranks / steps_of_all_ranks  # it is of one rank's total, so only one rank's steps divide it

    errors = _standard_errors(kernels.join(tracks[["run", "window"]], on="track"))
    rows = rows.join(errors, on=["run", "name"])
    return rows.assign(total_error_ms=(rows["total_error_ms"] / steps_of_all_ranks).fillna(0))


def _standard_errors(kernels: pd.DataFrame) -> "pd.Series[float]":
    """The standard error of each name's total, from how it varies between steps. Variation by rank is no noise."""
    step_totals = kernels.groupby(["run", "name", "window", "step"], dropna=False)["dur_ns"].sum()
    by_name = step_totals.groupby(["run", "name"])
    errors = by_name.std() * by_name.size() ** 0.5 / NS_PER_MS
    return errors.rename("total_error_ms")


def _keyed_by_rank(rows: pd.DataFrame) -> pd.DataFrame:
    """Clears the device where the rank is known, so that a rank meets itself in a run that gave it another device."""
    return rows.assign(device=rows["device"].where(rows["rank"].isna()))
