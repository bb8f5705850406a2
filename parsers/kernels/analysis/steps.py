"""Cuts each track into steps, and says where each step's time goes."""

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.busy import PARTS, split
from parsers.kernels.analysis.traces import in_batches, tracks_of, with_owners, within_steps
from parsers.kernels.records import COMPUTE

_LEAST_WORK = 0.01  # of the busiest GPU's in the same trace


def step_times(data: Data) -> pd.DataFrame:
    """Each step of each track, with `span_ms` and the PARTS that add up to it.

    They count whatever runs in that span. Where steps overlap, some of it is the work of other steps.
    """
    steps = data.derived(step_spans)
    steps = steps.join(split(data, steps))
    steps = pd.concat([steps, _steps_without_work(data, steps)], ignore_index=True)
    steps = with_owners(data, steps)
    return steps.sort_values(["run", "window", "member", "step"], na_position="first")


def step_spans(data: Data) -> pd.DataFrame:
    """Spans that tile each track, in order. Work from before the first step, or without any, has an empty `step`.

    A step counts from the end of the one before, so that a stall between two steps is idle time of the second.
    """
    steps = in_batches(data, _ends_of_steps).sort_values("track", kind="stable", ignore_index=True)

    is_last = ~steps["track"].duplicated(keep="last")
    ends = steps["end_ns"].mask(is_last, steps["track"].map(tracks_of(data)["span_ns"]))
    steps["end_ns"] = ends.groupby(steps["track"]).cummax().astype(float)
    steps["start_ns"] = steps.groupby("track")["end_ns"].shift(fill_value=0)
    return steps


def _ends_of_steps(events: pd.DataFrame) -> pd.DataFrame:
    events = events[["track", "step", "class_code", "start_ns", "end_ns"]].dropna(subset="start_ns")
    events["compute_ns"] = events["start_ns"].where(events["class_code"] == COMPUTE)
    is_marked = events["step"].notna()
    marked = _marked_steps(events[is_marked])
    return pd.concat([_before_the_steps(events[~is_marked], marked), marked[["track", "step", "end_ns"]]])


def _marked_steps(events: pd.DataFrame) -> pd.DataFrame:
    """In order of time. A step begins in earnest with its first compute kernel: a copy may run long before."""
    steps = events.groupby(["track", "step"]).agg({"start_ns": "min", "compute_ns": "min", "end_ns": "max"})
    steps["begin_ns"] = steps["compute_ns"].fillna(steps["start_ns"])
    steps = steps.reset_index().sort_values(["track", "begin_ns"], kind="stable")
    following = steps.groupby("track")[["begin_ns", "end_ns"]].shift(-1)
    # Such as a checkpoint's copy, which would leave the following steps no time at all.
    outlasts_the_next = steps["end_ns"] >= following["end_ns"]
    return steps.assign(end_ns=steps["end_ns"].mask(outlasts_the_next, following["begin_ns"]))


def _before_the_steps(unmarked: pd.DataFrame, marked: pd.DataFrame) -> pd.DataFrame:
    """A span for each track that has events without a step. Those among the steps do not lengthen it."""
    first_begins = marked.groupby("track")["begin_ns"].min().reindex(unmarked["track"], fill_value=np.inf).to_numpy()
    ends = np.minimum(unmarked["end_ns"], first_begins)
    early_ends = pd.Series(ends).where(unmarked["start_ns"] < first_begins, 0)
    spans = early_ends.groupby(unmarked["track"]).max().reset_index(name="end_ns")
    return spans.assign(step=pd.Series(pd.NA, spans.index, "Int64"))


def _steps_without_work(data: Data, steps: pd.DataFrame) -> pd.DataFrame:
    """Marked steps that launched nothing, as a profiler's last one often does."""
    numbers_by_track = tracks_of(data)["steps"].take(steps["track"].unique())
    numbers = numbers_by_track.explode().dropna().astype("Int64")
    marked = pd.DataFrame({"track": numbers.index, "step": numbers.array})
    without_work = marked.merge(steps[["track", "step", "span_ms"]], how="left").query("span_ms.isna()")
    return without_work.assign(**dict.fromkeys(("span_ms", *PARTS), 0.0))


def time_in_steps(data: Data) -> pd.DataFrame:
    """For each track that has times, the sums over its marked steps, and how many `steps` those are.

    A track without step marks counts as a whole, and has 0 steps.
    """
    steps = within_steps(data, data.derived(step_times).query("span_ms > 0"))
    by_track = steps.groupby("track")
    sums = by_track[["span_ms", *PARTS]].sum()
    sums["span_std_ms"] = by_track["span_ms"].std()
    return sums.assign(steps=by_track["step"].count(), start_ns=by_track["start_ns"].min())


def time_of_working_gpus(data: Data) -> pd.DataFrame:
    """`time_in_steps` with `run` and `partial`, and without the GPUs that a process only touches beside its own."""
    sums = data.derived(time_in_steps).join(tracks_of(data)[["run", "partial", "file"]])
    busy = sums["span_ms"] - sums["idle_ms"]
    return sums[busy >= _LEAST_WORK * busy.groupby(sums["file"]).transform("max")]
