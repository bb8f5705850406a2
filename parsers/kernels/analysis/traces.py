"""The records of all files as one table of tracks and one of events. The column `track` is a row of the first."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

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

_EVENTS_IN_A_BATCH = 200_000


class _Assembled(NamedTuple):
    tracks: pd.DataFrame
    events: pd.DataFrame
    record_rows: Array | None  # of each event, if some records were left out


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
    return data.derived(_assemble).tracks


def events_of(data: Data) -> pd.DataFrame:
    """The fields of EVENTS that most views need, with `track` and `end_ns`. `with_fields` adds others."""
    return data.derived(_assemble).events


def with_fields(data: Data, events: pd.DataFrame, *fields: str) -> pd.DataFrame:
    """Adds more fields of EVENTS to some of the events."""
    rows = events.index.to_numpy()
    record_rows = data.derived(_assemble).record_rows
    more = data.records_at(EVENTS, rows if record_rows is None else record_rows[rows], *fields)
    return pd.concat([events, more.set_axis(events.index)], axis=1)


def with_collectives(data: Data, events: pd.DataFrame) -> pd.DataFrame:
    """Adds the `stream`, and all that is known of a communication kernel's collective."""
    events = with_fields(data, events, "stream", "issuer", "op", "group", "members", "group_size", "bytes", "sequence")
    return events.assign(op=_ops(events))


def in_batches(data: Data, compute: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """Joins the results for the events of a few whole tracks at a time. All at once take many times the memory."""
    return pd.concat([compute(events) for _, events in batches(data)])


def batches(data: Data) -> Iterator[tuple[range, pd.DataFrame]]:
    """Some tracks in a row, and their events. There is at least one."""
    return _batches(tracks_of(data), events_of(data))


def _batches(tracks: pd.DataFrame, events: pd.DataFrame) -> Iterator[tuple[range, pd.DataFrame]]:
    events_before = np.append(0, tracks["events"].cumsum()).astype(int)
    begins_one = np.flatnonzero(np.diff(events_before[:-1] // _EVENTS_IN_A_BATCH)) + 1
    for first, stop in pairwise([0, *begins_one.tolist(), len(tracks)]):
        yield range(first, stop), events.iloc[events_before[first] : events_before[stop]]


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


def _assemble(data: Data) -> _Assembled:
    tracks = data.records(TRACKS)
    events = data.records(EVENTS, "name", "class_code", "start_ns", "dur_ns", "step", "operator")
    events["track"] = _track_of_each_event(tracks)
    events["end_ns"] = events["start_ns"] + events["dur_ns"]
    tracks = tracks.join(pd.concat([_totals(own) for _, own in _batches(tracks, events)]))
    tracks["partial"] = tracks["file"].isin(data.partial_files) & ~tracks["intact"]

    kept = ~(_csv_of_present_trace(tracks) | _merged_from_present_trace(tracks))
    record_rows = None
    if not kept.all():
        tracks = tracks[kept].reset_index(drop=True)
        record_rows = np.flatnonzero(kept[events["track"]])
        events = events.take(record_rows).reset_index(drop=True)
        events["track"] = _track_of_each_event(tracks)

    tracks["window"] = window_numbers(tracks)
    tracks["member"] = tracks["rank"].fillna(tracks["device"]).astype("Int64")
    numbered = numbered_members(tracks)
    tracks.loc[numbered.index, ["window", "member"]] = numbered
    tracks["label"] = labels(tracks, numbered.index)
    tracks["window_id"] = tracks.groupby(["run", "window"]).ngroup().to_numpy()
    window_origins = tracks["origin_ns"].groupby(tracks["window_id"]).transform("min")
    tracks["origin_ns"] = (tracks["origin_ns"] - window_origins).astype(float)
    return _Assembled(tracks, events, record_rows)


def _totals(events: pd.DataFrame) -> pd.DataFrame:
    by_track = events.assign(kernel_ns=events["dur_ns"].where(events["class_code"] != COPY)).groupby("track")
    totals = {"span_ns": by_track["end_ns"].max(), "first_step": by_track["step"].min()}
    return pd.DataFrame(totals | {"kernel_ns": by_track["kernel_ns"].sum()})


def _track_of_each_event(tracks: pd.DataFrame) -> Array:
    return np.repeat(np.arange(len(tracks), dtype=np.int32), tracks["events"])


def _ops(events: pd.DataFrame) -> "pd.Series[Any]":
    """Each communication kernel's collective, from the trace's description, its name, or else its issuer's name."""
    comm = events.loc[events["class_code"] == COMM, ["name", "issuer", "op"]]
    alike = comm.groupby(["op", "name", "issuer"], dropna=False)
    op_of_each_group = pd.Categorical(pd.array([_op(*texts) for texts in alike.size().index], dtype="str"))
    return pd.Series(op_of_each_group.take(alike.ngroup().to_numpy()), comm.index).reindex(events.index)


def _op(described: object, *names: object) -> str | None:
    if isinstance(described, str):
        return described
    ops = (op_of(name) for name in names if isinstance(name, str))
    return next(filter(None, ops), None)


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
