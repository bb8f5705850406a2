"""The records of all files as one table of tracks and one of events. The column `track` is a row of the first."""

from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.members import labels, numbered_members
from parsers.kernels.analysis.windows import window_numbers
from parsers.kernels.records import COMM, COPY, EVENTS, TRACKS
from parsers.kernels.records.names import op_of

NS_PER_MS = 1e6
PLACE = ["track", "start_ns", "end_ns"]  # of a row on the timeline


def tracks_of(data: Data) -> pd.DataFrame:
    """The fields of TRACKS, with `origin_ns` counted from the window's first event, and these columns:

    - `member`: the rank, else the device, else a number from members.py
    - `label`: such as `rank 3`, or `device 0 of node1.sqlite`
    - `window`: which of its rank's traces this is, from 0
    - `window_id`: a number for that window which no other run's windows have
    - `span_ns`: from its first event's start to its last one's end; NaN in a format without times
    - `kernel_ns`: the sum of its kernels' durations
    - `first_step`: the first step that has GPU work
    - `partial`: whether it may lack events
    """
    tracks, _ = data.derived(_assemble)
    return tracks


def events_of(data: Data) -> pd.DataFrame:
    """The fields of EVENTS, with `track` and `end_ns`."""
    _, events = data.derived(_assemble)
    return events


def events_of_track(data: Data, track: int) -> pd.DataFrame:
    events = events_of(data)
    tracks = events["track"].to_numpy()
    start, stop = np.searchsorted(tracks, np.array([track, track + 1], tracks.dtype))
    return events.iloc[start:stop]


def kernels_of(data: Data, class_code: int | None = None) -> pd.DataFrame:
    """Those of one class, or all."""
    events = events_of(data)
    chosen = events["class_code"] != COPY if class_code is None else events["class_code"] == class_code
    return events.loc[chosen, ["track", "name", "operator", "step", "dur_ns"]]


def with_owners(data: Data, rows: pd.DataFrame, *more: str) -> pd.DataFrame:
    """Adds to rows with a `track` the columns that say whose they are, and any `more` of the track's columns."""
    owners = tracks_of(data)[["run", "rank", "device", "member", "window", *more]].take(rows["track"].to_numpy())
    return pd.concat([rows, owners.set_axis(rows.index)], axis=1)


def within_steps(data: Data, rows: pd.DataFrame) -> pd.DataFrame:
    """Drops work left over from before the first step, whose amount is chance. A trace without step marks keeps all."""
    unmarked = tracks_of(data)["first_step"].isna().to_numpy()[rows["track"]]
    return rows.take(np.flatnonzero(rows["step"].notna() | unmarked))


def traced_ns(tracks: pd.DataFrame) -> "pd.Series[float]":
    """Each track's span or, in a format without start times, the sum of its kernels' durations."""
    return tracks["span_ns"].fillna(tracks["kernel_ns"])


def _assemble(data: Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    tracks = data.records(TRACKS)
    events = data.records(EVENTS, *EVENTS.schema.names)
    events["track"] = _track_of_each_event(tracks)
    events["end_ns"] = events["start_ns"] + events["dur_ns"]
    events["op"] = _ops(events)

    by_track = events.groupby("track")
    tracks["span_ns"] = by_track["end_ns"].max()
    tracks["first_step"] = by_track["step"].min()
    tracks["kernel_ns"] = events["dur_ns"].where(events["class_code"] != COPY).groupby(events["track"]).sum()
    tracks["partial"] = tracks["file"].isin(data.partial_files) & ~tracks["intact"]

    kept = ~(_csv_of_present_trace(tracks) | _merged_from_present_trace(tracks))
    if not kept.all():
        tracks = tracks[kept].reset_index(drop=True)
        events = events[kept[events["track"]]].reset_index(drop=True)
        events["track"] = _track_of_each_event(tracks)

    tracks["window"] = window_numbers(tracks)
    tracks["member"] = tracks["rank"].fillna(tracks["device"]).astype("Int64")
    numbered = numbered_members(tracks)
    tracks.loc[numbered.index, ["window", "member"]] = numbered
    tracks["label"] = labels(tracks, numbered.index)
    tracks["window_id"] = tracks.groupby(["run", "window"]).ngroup().to_numpy()
    window_origins = tracks["origin_ns"].groupby(tracks["window_id"]).transform("min")
    tracks["origin_ns"] = (tracks["origin_ns"] - window_origins).astype(float)
    return tracks, events


def _track_of_each_event(tracks: pd.DataFrame) -> Array:
    return np.repeat(np.arange(len(tracks), dtype=np.int32), tracks["events"])


def _ops(events: pd.DataFrame) -> "pd.Series[Any]":
    """Each communication kernel's collective, from the trace's description, its name, or else its issuer's name."""
    comm = events.loc[events["class_code"] == COMM, ["name", "issuer", "op"]]
    ops = comm["op"].astype("str").fillna(_ops_in(comm["name"])).fillna(_ops_in(comm["issuer"]))
    return ops.astype("category").reindex(events.index)


def _ops_in(names: "pd.Series[Any]") -> "pd.Series[str]":
    names = names.cat.remove_unused_categories()
    op_of_each_name = pd.array([op_of(name) for name in names.cat.categories], dtype="str")
    return pd.Series(op_of_each_name.take(names.cat.codes.to_numpy(), allow_fill=True), names.index)


def _merged_from_present_trace(tracks: pd.DataFrame) -> Array:
    """Marks the parts of merged traces that are also there as traces of their own."""
    same_work = tracks.groupby(["run", "device", "events", "kernel_ns", "span_ns"], dropna=False)
    has_its_source = ~same_work["is_merged"].transform("all")
    return (tracks["is_merged"] & has_its_source).to_numpy()


def _csv_of_present_trace(tracks: pd.DataFrame) -> Array:
    """Marks the tracks that come from a CSV of durations whose trace is present too.

    xformers writes such a CSV beside each trace, which holds the same kernels and more. A trace takes the place of
    the CSV of its rank whose total kernel time is nearest to its own.
    """
    superseded = np.zeros(len(tracks), bool)
    is_trace = tracks["origin_ns"].notna().to_numpy()
    is_csv = ~is_trace & (tracks["events"] > 0).to_numpy()
    if not is_csv.any():
        return superseded

    totals = tracks["kernel_ns"].to_numpy()
    for rows in tracks.groupby([tracks["run"], tracks["rank"].fillna(-1)]).indices.values():
        same_rank = np.asarray(rows)
        for trace in same_rank[is_trace[same_rank]]:
            candidates = same_rank[is_csv[same_rank] & ~superseded[same_rank]]
            if len(candidates):
                nearest = np.argmin(np.abs(totals[candidates] - totals[trace]))
                superseded[candidates[nearest]] = True
    return superseded
