"""The rows of each kernel view."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.categories import category_of_each_event
from parsers.kernels.analysis.exposure import by_op_and_size, communication_calls
from parsers.kernels.analysis.gaps import NO_GAPS, gaps_of
from parsers.kernels.analysis.ranges import range_of_each_event, totals_by_range
from parsers.kernels.analysis.steps import step_times
from parsers.kernels.analysis.totals import share_of_kernel_time, totals_by, totals_by_track
from parsers.kernels.analysis.traces import (
    NS_PER_MS,
    PLACE,
    events_of,
    kernels_of,
    tracks_of,
    with_collectives,
    with_owners,
)
from parsers.kernels.analysis.waiting import arrivals, bandwidths
from parsers.kernels.records import CLASSES, COMM, COMPUTE, COPY

_FROM_THE_FIRST_CALL = [
    *PLACE,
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


def communication_kernels(data: Data) -> pd.DataFrame:
    return kernels_of(data, COMM)


def compute_kernels(data: Data) -> pd.DataFrame:
    return kernels_of(data, COMPUTE)


def all_kernels(data: Data) -> pd.DataFrame:
    return kernels_of(data)


def categorised_kernels(data: Data) -> pd.DataFrame:
    kernels = kernels_of(data)
    return kernels.assign(category=data.derived(category_of_each_event).take(kernels.index.to_numpy()))


def nccl(data: Data) -> pd.DataFrame:
    return _with_places(data, totals_by(data, communication_kernels(data), "name"))


def compute(data: Data) -> pd.DataFrame:
    return _with_places(data, totals_by(data, compute_kernels(data), "name"))


def categories(data: Data) -> pd.DataFrame:
    return _with_places(data, totals_by(data, categorised_kernels(data), "category"))


def operators(data: Data) -> pd.DataFrame:
    return _with_places(data, totals_by(data, all_kernels(data), "operator"))


def ranges(data: Data) -> pd.DataFrame:
    rows = totals_by_range(data)
    return rows.assign(time_frac=share_of_kernel_time(data, rows))


def communication(data: Data) -> pd.DataFrame:
    rows = by_op_and_size(with_owners(data, data.derived(communication_calls)), "run")
    rows["total_ms"] = rows["dur_ns"] / NS_PER_MS
    rows["mean_ms"] = rows["total_ms"] / rows["calls"]
    rows["exposed_ms"] = rows["exposed_ns"] / NS_PER_MS
    rows["wait_ms"] = rows["wait_ns"] / NS_PER_MS
    rows["time_frac"] = share_of_kernel_time(data, rows)
    rows["class"] = CLASSES[COMM]
    return _with_places(data, rows)


def _with_places(data: Data, rows: pd.DataFrame) -> pd.DataFrame:
    """Gives each row the place in time of its `longest` call."""
    places = events_of(data)[PLACE].take(rows["longest"].to_numpy(int))
    return rows.join(places.set_axis(rows.index))


def gaps(data: Data) -> pd.DataFrame:
    of_tracks = [gaps_of(data, track)[NO_GAPS.columns] for track in tracks_of(data).index]
    rows = pd.concat(of_tracks or [NO_GAPS], ignore_index=True)
    rows = with_owners(data, rows.astype(dict.fromkeys(("cause", "reason", "host_activity"), "category")), "origin_ns")
    rows["start_ms"] = (rows["start_ns"] + rows["origin_ns"]) / NS_PER_MS
    rows["dur_ms"] = rows["dur_ns"] / NS_PER_MS
    rows["time_frac"] = rows["dur_ns"] / rows.groupby("run")["dur_ns"].transform("sum")
    return rows


def ranks(data: Data) -> pd.DataFrame:
    return data.derived(totals_by_track)


def steps(data: Data) -> pd.DataFrame:
    rows = data.derived(step_times)
    spans = rows["span_ms"].where(rows["span_ms"] > 0)
    return rows.assign(idle_frac=rows["idle_ms"] / spans, exposed_comm_frac=rows["exposed_comm_ms"] / spans)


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


def calls(data: Data, range: str = "") -> pd.DataFrame:
    """With a range's name, all that was launched within it has that as its range."""
    events = events_of(data)
    rows = with_owners(data, with_collectives(data, events[events["class_code"] != COPY]), "origin_ns")
    rows["class"] = pd.Categorical.from_codes(rows["class_code"].to_numpy(), pd.Index(CLASSES[:COPY]))
    rows["start_ms"] = (rows["start_ns"] + rows["origin_ns"]) / NS_PER_MS
    rows["dur_ms"] = rows["dur_ns"] / NS_PER_MS
    rows["category"] = data.derived(category_of_each_event).take(rows.index.to_numpy())
    rows["range"] = range_of_each_event(data, range).take(rows.index.to_numpy())
    matched = data.derived(arrivals)
    rows["collective"] = matched["collective"]
    rows["wait_ms"] = matched["wait_ns"] / NS_PER_MS
    return pd.concat([rows, bandwidths(rows, rows["dur_ns"])], axis=1)
