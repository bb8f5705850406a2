"""Kernel times, summed by name and by track."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, tracks_of, with_owners
from parsers.kernels.analysis.waiting import arrivals
from parsers.kernels.records import COMM, COMPUTE


def totals_by_name(data: Data, kernels: pd.DataFrame) -> pd.DataFrame:
    """A row for each run and kernel name. A rank's windows are added up before ranks are compared."""
    per_track = kernels.groupby(["track", "name"])["dur_ns"].agg(["size", "sum", "max"]).reset_index()
    per_rank = (
        with_owners(data, per_track)
        .groupby(["run", "name", "member"], dropna=False)
        .agg({"size": "sum", "sum": "sum", "max": "max"})
        .reset_index()
    )
    slowest_first = per_rank.sort_values("sum", ascending=False, kind="stable")
    by_name = slowest_first.groupby(["run", "name"])
    rows = pd.DataFrame(
        {
            "calls": by_name["size"].sum(),
            "total_ms": by_name["sum"].sum() / NS_PER_MS,
            "max_ms": by_name["max"].max() / NS_PER_MS,
            "std_ms": by_name["sum"].std() / NS_PER_MS,
            "slowest_rank": by_name["member"].first(skipna=False),
        }
    )
    return rows.assign(mean_ms=rows["total_ms"] / rows["calls"]).reset_index()


def totals_by_track(data: Data) -> pd.DataFrame:
    """The tracks, with their counts of kernels, their time in them, and their wait and lateness."""
    rows = tracks_of(data).copy()
    events = events_of(data)
    is_comm = events["category"] == COMM
    is_compute = events["category"] == COMPUTE
    counts = pd.DataFrame({"kernels": is_comm | is_compute, "comm_calls": is_comm})
    rows[counts.columns] = counts.groupby(events["track"]).sum().reindex(rows.index, fill_value=0)

    # These stay empty for a trace without GPU events.
    rows["comm_ms"] = events["dur_ns"].where(is_comm, 0).groupby(events["track"]).sum() / NS_PER_MS
    rows["compute_ms"] = events["dur_ns"].where(is_compute, 0).groupby(events["track"]).sum() / NS_PER_MS

    # These stay empty for a rank without a matched collective.
    calls = data.derived(arrivals)
    shared_calls = calls[calls["ranks"] > 1].groupby("track")
    rows["wait_ms"] = shared_calls["wait_ns"].sum() / NS_PER_MS
    rows["lateness_ms"] = shared_calls["lateness_ns"].sum() / NS_PER_MS
    rows["last_arrivals"] = shared_calls["last"].sum()
    return rows.reset_index(names="track").sort_values(["run", "window", "member"])
