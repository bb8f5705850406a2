"""Kernel times, summed by a key and by track."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.busy import idle_ns
from parsers.kernels.analysis.traces import NS_PER_MS, in_batches, tracks_of, with_owners
from parsers.kernels.analysis.waiting import arrivals
from parsers.kernels.records import COMM, COMPUTE


def totals_by(data: Data, kernels: pd.DataFrame, key: str) -> pd.DataFrame:
    """A row for each run and value of the key. A rank's windows are added up before ranks are compared."""
    durations = kernels.groupby(["track", key], dropna=False)["dur_ns"]
    per_track = durations.agg(["size", "sum", "max", "idxmax"]).reset_index()
    per_rank = (
        with_owners(data, per_track.sort_values("max", ascending=False))
        .groupby(["run", key, "member"], dropna=False)
        .agg({"size": "sum", "sum": "sum", "max": "max", "idxmax": "first"})
        .reset_index()
    )
    slowest_first = per_rank.sort_values("sum", ascending=False, kind="stable")
    by_key = slowest_first.groupby(["run", key], dropna=False)
    rows = pd.DataFrame(
        {
            "calls": by_key["size"].sum(),
            "total_ms": by_key["sum"].sum() / NS_PER_MS,
            "max_ms": by_key["max"].max() / NS_PER_MS,
            "std_ms": by_key["sum"].std() / NS_PER_MS,
            "slowest_rank": by_key["member"].first(skipna=False),
            "longest": by_key["idxmax"].first(),  # the slowest rank's longest call
        }
    ).reset_index()
    return rows.assign(mean_ms=rows["total_ms"] / rows["calls"], time_frac=share_of_kernel_time(data, rows))


def share_of_kernel_time(data: Data, rows: pd.DataFrame) -> "pd.Series[float]":
    """Each row's `total_ms` as a share of all kernels of its run."""
    run_totals = tracks_of(data).groupby("run")["kernel_ns"].sum() / NS_PER_MS
    return rows["total_ms"] / rows["run"].map(run_totals[run_totals > 0]).astype(float)


def totals_by_track(data: Data) -> pd.DataFrame:
    """The tracks, with their counts of kernels, their time in them, and their wait and lateness."""
    rows = tracks_of(data).copy()
    sums = in_batches(data, _sums_by_class)
    rows[["kernels", "comm_calls"]] = sums[["kernels", "comm_calls"]].reindex(rows.index, fill_value=0)

    # These stay empty for a trace without GPU events.
    rows["comm_ms"] = sums["comm_ns"] / NS_PER_MS
    rows["compute_ms"] = sums["compute_ns"] / NS_PER_MS

    idle = idle_ns(data)
    rows["idle_ms"] = idle / NS_PER_MS
    rows["idle_frac"] = idle / rows["span_ns"]

    # These stay empty for a rank without a matched collective.
    calls = data.derived(arrivals)
    shared_calls = calls[calls["ranks"] > 1].groupby("track")
    rows["wait_ms"] = shared_calls["wait_ns"].sum() / NS_PER_MS
    rows["lateness_ms"] = shared_calls["lateness_ns"].sum() / NS_PER_MS
    rows["last_arrivals"] = shared_calls["last"].sum()
    return rows.reset_index(names="track").sort_values(["run", "window", "member"])


def _sums_by_class(events: pd.DataFrame) -> pd.DataFrame:
    is_comm = events["class_code"] == COMM
    is_compute = events["class_code"] == COMPUTE
    columns = {
        "kernels": is_comm | is_compute,
        "comm_calls": is_comm,
        "comm_ns": events["dur_ns"].where(is_comm, 0),
        "compute_ns": events["dur_ns"].where(is_compute, 0),
    }
    return pd.DataFrame(columns).groupby(events["track"]).sum()
