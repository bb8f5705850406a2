"""Where each step's time goes, with overlapping work counted once."""

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, tracks_of, with_owners
from parsers.kernels.records import COMPUTE, COPY

PARTS = ("busy_compute_ms", "exposed_comm_ms", "copy_ms", "idle_ms")


def busy_time(events: pd.DataFrame, by: str) -> "pd.Series[float]":
    """For each group of events, the time in which at least one of them runs. They must be in order of start."""
    groups = events[by]
    latest_earlier_end = events["end_ns"].groupby(groups).cummax().groupby(groups).shift()
    added_time = events["end_ns"] - np.fmax(events["start_ns"], latest_earlier_end)
    return added_time.clip(lower=0).groupby(groups).sum()


def step_times(data: Data) -> pd.DataFrame:
    """Each step of each track, with `span_ms` and the PARTS that add up to it."""
    events = events_of(data)[["track", "step", "category", "start_ns", "end_ns"]].dropna(subset="start_ns")
    by_step = events.groupby(["track", "step"], dropna=False)
    events["step_row"] = by_step.ngroup()
    steps = by_step.agg(start_ns=("start_ns", "min"), end_ns=("end_ns", "max")).reset_index()

    # A step counts from the end of the one before, so that a stall between two steps is idle time of the second.
    marked = steps[steps["step"].notna()]
    previous_end = marked.groupby("track")["end_ns"].cummax().groupby(marked["track"]).shift()
    steps["start_ns"] = np.fmin(steps["start_ns"], previous_end.reindex(steps.index))

    def busy_with(some_events: pd.DataFrame) -> "pd.Series[float]":
        return busy_time(some_events, by="step_row").reindex(steps.index, fill_value=0)

    span = steps["end_ns"] - steps["start_ns"]
    in_compute = busy_with(events[events["category"] == COMPUTE])
    in_kernels = busy_with(events[events["category"] != COPY])
    in_any_event = busy_with(events)
    steps["span_ms"] = span / NS_PER_MS
    steps["busy_compute_ms"] = in_compute / NS_PER_MS
    steps["exposed_comm_ms"] = (in_kernels - in_compute) / NS_PER_MS
    steps["copy_ms"] = (in_any_event - in_kernels) / NS_PER_MS
    steps["idle_ms"] = (span - in_any_event) / NS_PER_MS

    steps = pd.concat([steps, _steps_without_work(data, steps)], ignore_index=True)
    steps = with_owners(data, steps)
    return steps.sort_values(["run", "window", "member", "step"], na_position="first")


def _steps_without_work(data: Data, steps: pd.DataFrame) -> pd.DataFrame:
    """Marked steps that launched nothing, as a profiler's last one often does."""
    numbers_by_track = tracks_of(data)["steps"].take(steps["track"].unique())
    numbers = numbers_by_track.explode().dropna().astype("Int64")
    marked = pd.DataFrame({"track": numbers.index, "step": numbers.array})
    without_work = marked.merge(steps[["track", "step", "span_ms"]], how="left").query("span_ms.isna()")
    return without_work.assign(**dict.fromkeys(("span_ms", *PARTS), 0.0))
