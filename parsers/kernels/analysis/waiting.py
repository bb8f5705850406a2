"""Who waited for whom in each collective, and how fast the data moved."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.matching import UNMATCHED, match_collectives
from parsers.kernels.analysis.ops import BUS_PASSES


def arrivals(data: Data) -> pd.DataFrame:
    """Each rank's call in each collective, indexed as the events are, with these columns added:

    - `collective`: its number within the window
    - `ranks`: how many ranks' calls were found. A call that is alone has no wait, delay or lateness.
    - `transfer_ns`: the shortest of their durations
    - `wait_ns`: how long this rank waited for the last
    - `delay_ns`: how much later than the median rank it arrived, which is negative for an early one
    - `lateness_ns`: the delay, or 0 for an early rank
    - `last`, `last_track`: whether it arrived last, and which track did

    All ranks leave a collective together, so the shortest kernel belongs to the last to arrive.
    Comparing durations, not start times, keeps the figures free of clock offsets between hosts.
    """
    calls = data.derived(match_collectives).calls
    calls = calls[calls["id"] != UNMATCHED]
    durations = calls.groupby("id")["dur_ns"]
    calls["ranks"] = durations.transform("size")
    calls["transfer_ns"] = durations.transform("min")

    shared = calls["ranks"] > 1
    calls["wait_ns"] = (calls["dur_ns"] - calls["transfer_ns"]).where(shared)
    calls["delay_ns"] = (durations.transform("median") - calls["dur_ns"]).where(shared)
    calls["lateness_ns"] = calls["delay_ns"].clip(lower=0)

    is_shortest = calls.index.isin(durations.idxmin())
    someone_waited = durations.transform("max") > calls["transfer_ns"]
    calls["last"] = is_shortest & someone_waited
    calls["last_track"] = calls["track"].where(calls["last"]).groupby(calls["id"]).transform("max")
    calls["collective"] = _collective_numbers(calls)
    return calls


def _collective_numbers(calls: pd.DataFrame) -> "pd.Series[int]":
    """Numbers each window's collectives from 0, by their mean position in the traces: clocks may disagree."""
    positioned = calls.assign(position=calls.groupby("track").cumcount())
    mean_positions = positioned.groupby(["window_id", "id"])["position"].mean()
    numbers = mean_positions.groupby("window_id").rank(method="first").astype(int) - 1
    return calls["id"].map(numbers.droplevel("window_id"))


def bandwidths(rows: pd.DataFrame, nanoseconds: "pd.Series[float]") -> pd.DataFrame:
    """The algorithm and bus bandwidth of rows that have `bytes`, `op` and `group_size`."""
    algorithm = rows["bytes"].astype(float) / nanoseconds.where(nanoseconds > 0)  # bytes a nanosecond are GB/s
    ranks = rows["group_size"].astype(float)
    passes = rows["op"].map(BUS_PASSES).astype(float)
    bus_factor = (passes * (ranks - 1) / ranks).mask(passes == 0, 1)
    return pd.DataFrame({"algbw_gb_s": algorithm, "busbw_gb_s": algorithm * bus_factor})
