"""The rows of the views of kernel names, ranks and calls."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.traces import NS_PER_MS, events, kernels_of, tracks, with_owners
from parsers.kernels.analysis.waiting import arrivals, bandwidths
from parsers.kernels.records import CLASSES, COMM, COMPUTE, COPY


def nccl(data: Data) -> pd.DataFrame:
    return by_name(data, kernels_of(data, COMM))


def compute(data: Data) -> pd.DataFrame:
    return by_name(data, kernels_of(data, COMPUTE))


def by_name(data: Data, kernels: pd.DataFrame) -> pd.DataFrame:
    per_track = kernels.groupby(["track", "name"])["dur_ns"].agg(["size", "sum", "max"]).reset_index()
    per_member = (
        with_owners(data, per_track, "member")
        .groupby(["run", "name", "member"], dropna=False)
        .agg({"size": "sum", "sum": "sum", "max": "max"})
        .reset_index()
        .sort_values("sum", ascending=False, kind="stable")
    )
    members = per_member.groupby(["run", "name"])
    rows = pd.DataFrame(
        {
            "calls": members["size"].sum(),
            "total_ms": members["sum"].sum() / NS_PER_MS,
            "max_ms": members["max"].max() / NS_PER_MS,
            "std_ms": members["sum"].std() / NS_PER_MS,
            "slowest_rank": members["member"].first(skipna=False),
        }
    )
    return rows.assign(mean_ms=rows["total_ms"] / rows["calls"]).reset_index()


def ranks(data: Data) -> pd.DataFrame:
    rows, work, calls = tracks(data).copy(), events(data), data.derived(arrivals)
    comm, compute = work["category"] == COMM, work["category"] == COMPUTE
    counts = pd.DataFrame({"kernels": comm | compute, "comm_calls": comm})
    rows[counts.columns] = counts.groupby(work["track"]).sum().reindex(rows.index, fill_value=0)
    # These stay empty for a trace without GPU events, and for a rank without a matched collective.
    rows["comm_ms"] = (work["dur_ns"] * comm).groupby(work["track"]).sum() / NS_PER_MS
    rows["compute_ms"] = (work["dur_ns"] * compute).groupby(work["track"]).sum() / NS_PER_MS
    shared = calls[calls["ranks"] > 1].groupby("track")
    rows["wait_ms"] = shared["wait_ns"].sum() / NS_PER_MS
    rows["lateness_ms"] = shared["lateness_ns"].sum() / NS_PER_MS
    rows["last_arrivals"] = shared["last"].sum()
    return rows.reset_index(names="track").sort_values(["run", "window", "member"])


def calls(data: Data) -> pd.DataFrame:
    work = events(data)
    rows = with_owners(data, work[work["category"] != COPY], "origin_ns")
    rows["class"] = pd.Categorical.from_codes(rows["category"].to_numpy(), pd.Index(CLASSES[:COPY]))
    rows["start_ms"] = (rows["start_ns"] + rows["origin_ns"]) / NS_PER_MS
    rows["dur_ms"] = rows["dur_ns"] / NS_PER_MS
    matched = data.derived(arrivals)
    rows["collective"] = matched["collective"]
    rows["wait_ms"] = matched["wait_ns"] / NS_PER_MS
    return pd.concat([rows, bandwidths(rows, rows["dur_ns"])], axis=1)
