"""Who waited for whom in each collective, and how fast the data moved."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.alignment import NONE
from parsers.kernels.analysis.matching import match
from parsers.kernels.analysis.traces import NS_PER_MS, tracks
from parsers.kernels.records.names import BUS_PASSES


def arrivals(data: Data) -> pd.DataFrame:
    """Each rank's part in each collective, indexed as the events are. Alone in one, it has no wait or lateness.

    All ranks leave a collective together, so the shortest kernel belongs to the last to arrive.
    Comparing durations, not start times, keeps the figures free of clock offsets between hosts.
    """
    calls = data.derived(match).calls
    calls = calls[calls["id"] != NONE]
    durations = calls.groupby("id")["dur_ns"]
    calls["ranks"] = durations.transform("size")
    calls["transfer_ns"] = durations.transform("min")
    shared = calls["ranks"] > 1
    calls["wait_ns"] = (calls["dur_ns"] - calls["transfer_ns"]).where(shared)
    calls["lead_ns"] = (durations.transform("median") - calls["dur_ns"]).where(shared)
    calls["lateness_ns"] = calls["lead_ns"].clip(lower=0)
    # Where all took equally long, none was last.
    calls["last"] = calls.index.isin(durations.idxmin()) & (durations.transform("max") > calls["transfer_ns"])
    calls["last_track"] = calls["track"].where(calls["last"]).groupby(calls["id"]).transform("max")
    calls["collective"] = _numbers(calls)
    return calls


def _numbers(calls: pd.DataFrame) -> "pd.Series[int]":
    """From 0 in each window, by how far into their traces they come, which no clock offset disturbs."""
    places = calls.assign(place=calls.groupby("track").cumcount()).groupby(["cohort", "id"])["place"].mean()
    numbers = places.groupby("cohort").rank(method="first").droplevel("cohort").astype(int) - 1
    return calls["id"].map(numbers)


def collectives(data: Data) -> pd.DataFrame:
    calls, owners = data.derived(arrivals), tracks(data)
    by_collective = calls.groupby(["cohort", "collective"])
    firsts = ["track", "group", "op", "name", "step", "ranks", "group_size", "matched_by", "transfer_ns", "last_track"]
    rows = by_collective[firsts].first().assign(bytes=by_collective["bytes"].max())
    rows["wait_ms"] = by_collective["wait_ns"].max() / NS_PER_MS
    rows = rows.reset_index().join(owners[["run", "window"]], on="track")
    rows["last_rank"] = rows["last_track"].map(owners["member"])
    rows["transfer_ms"] = rows["transfer_ns"] / NS_PER_MS
    rows["matched_by"] = rows["matched_by"].where(rows["ranks"] > 1)
    return rows.join(bandwidths(rows, rows["transfer_ns"]))


def bandwidths(rows: pd.DataFrame, nanoseconds: "pd.Series[float]") -> pd.DataFrame:
    """Bytes a nanosecond are GB/s."""
    algorithm = rows["bytes"].astype(float) / nanoseconds.where(nanoseconds > 0)
    size, passes = rows["group_size"].astype(float), rows["op"].map(BUS_PASSES).astype(float)
    factor = (passes * (size - 1) / size).mask(passes == 0, 1)
    return pd.DataFrame({"algbw_gb_s": algorithm, "busbw_gb_s": algorithm * factor})
