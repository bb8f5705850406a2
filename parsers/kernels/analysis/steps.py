"""Where each step's time goes, with overlapping work counted once."""

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.traces import NS_PER_MS, events, tracks, with_owners
from parsers.kernels.records import COMPUTE, COPY

PARTS = ("busy_compute_ms", "exposed_comm_ms", "copy_ms", "idle_ms")


def covered(work: pd.DataFrame, by: str) -> "pd.Series[float]":
    """For each group, the time in which at least one of its events runs. They must be in order of start."""
    groups = work[by]
    reached = work["end_ns"].groupby(groups).cummax().groupby(groups).shift()
    return (work["end_ns"] - np.fmax(work["start_ns"], reached)).clip(lower=0).groupby(groups).sum()


def steps(data: Data) -> pd.DataFrame:
    work = events(data)[["track", "step", "category", "start_ns", "end_ns"]].dropna(subset="start_ns")
    by_step = work.groupby(["track", "step"], dropna=False)
    work["cell"] = by_step.ngroup()
    rows = by_step.agg(start_ns=("start_ns", "min"), end_ns=("end_ns", "max")).reset_index()

    # From the end of the step before, so that a stall between two steps is idle time of the second.
    marked = rows[rows["step"].notna()]
    previous_end = marked.groupby("track")["end_ns"].cummax().groupby(marked["track"]).shift()
    rows["start_ns"] = np.fmin(rows["start_ns"], previous_end.reindex(rows.index))

    layers = (work[work["category"] == COMPUTE], work[work["category"] != COPY], work)
    busy = [covered(layer, "cell").reindex(rows.index, fill_value=0) for layer in layers]
    span = rows["end_ns"] - rows["start_ns"]
    rows["span_ms"] = span / NS_PER_MS
    rows[list(PARTS)] = np.diff(np.column_stack([*busy, span]), prepend=0) / NS_PER_MS
    rows = with_owners(data, pd.concat([rows, _without_work(data, rows)], ignore_index=True), "member")
    return rows.sort_values(["run", "window", "member", "step"], na_position="first")


def _without_work(data: Data, rows: pd.DataFrame) -> pd.DataFrame:
    """Marked steps that launched nothing, as a profiler's last one often does."""
    marks = tracks(data)["steps"].take(rows["track"].unique()).explode().dropna().astype("Int64")
    marked = pd.DataFrame({"track": marks.index, "step": marks.array})
    unused = marked.merge(rows[["track", "step", "span_ms"]], how="left").query("span_ms.isna()")
    return unused.assign(**dict.fromkeys(("span_ms", *PARTS), 0.0))
