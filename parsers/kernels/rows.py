"""The rows of each kernel view."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.steps import step_times
from parsers.kernels.analysis.totals import totals_by_name, totals_by_track
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, kernels_of, tracks_of, with_owners
from parsers.kernels.analysis.waiting import arrivals, bandwidths
from parsers.kernels.records import CLASSES, COMM, COMPUTE, COPY

_FROM_THE_FIRST_CALL = [
    "track",
    "group",
    "op",
    "name",
    "step",
    "ranks",
    "group_size",
    "matched_by",
    "transfer_ns",
    "last_track",
]


def nccl(data: Data) -> pd.DataFrame:
    return totals_by_name(data, kernels_of(data, COMM))


def compute(data: Data) -> pd.DataFrame:
    return totals_by_name(data, kernels_of(data, COMPUTE))


def ranks(data: Data) -> pd.DataFrame:
    return data.derived(totals_by_track)


def steps(data: Data) -> pd.DataFrame:
    return data.derived(step_times)


def collectives(data: Data) -> pd.DataFrame:
    tracks = tracks_of(data)
    by_collective = data.derived(arrivals).groupby(["window_id", "collective"])
    rows = by_collective[_FROM_THE_FIRST_CALL].first()
    rows["bytes"] = by_collective["bytes"].max()
    rows["wait_ms"] = by_collective["wait_ns"].max() / NS_PER_MS
    rows = rows.reset_index().join(tracks[["run", "window"]], on="track")
    rows["last_rank"] = rows["last_track"].map(tracks["member"])
    rows["transfer_ms"] = rows["transfer_ns"] / NS_PER_MS
    rows["matched_by"] = rows["matched_by"].where(rows["ranks"] > 1)
    return rows.join(bandwidths(rows, rows["transfer_ns"]))


def calls(data: Data) -> pd.DataFrame:
    events = events_of(data)
    rows = with_owners(data, events[events["category"] != COPY], "origin_ns")
    rows["class"] = pd.Categorical.from_codes(rows["category"].to_numpy(), pd.Index(CLASSES[:COPY]))
    rows["start_ms"] = (rows["start_ns"] + rows["origin_ns"]) / NS_PER_MS
    rows["dur_ms"] = rows["dur_ns"] / NS_PER_MS
    matched = data.derived(arrivals)
    rows["collective"] = matched["collective"]
    rows["wait_ms"] = matched["wait_ns"] / NS_PER_MS
    return pd.concat([rows, bandwidths(rows, rows["dur_ns"])], axis=1)
