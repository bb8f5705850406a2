"""The charts of the kernel views."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from parsers.core.model.figures import Bars, Figure, Heatmap, Histogram, LineChart, Mark, Series
from parsers.core.model.symbols import short_names
from parsers.core.model.views import Focus
from parsers.core.quantities import SIZE
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.kernels.analysis.busy import PARTS
from parsers.kernels.analysis.categories import category_of_each_event
from parsers.kernels.analysis.ranges import range_of_each_event
from parsers.kernels.analysis.stragglers import straggling_tracks
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, tracks_of
from parsers.kernels.analysis.waiting import arrivals
from parsers.kernels.labels import message_name, short_kernel_names, track_labels
from parsers.kernels.records import COPY
from parsers.kernels.rows import collectives
from parsers.kernels.timeline import timeline_of_one_rank

_MOST_CELLS = 1 << 21  # in the heatmap; beyond that, a column holds several collectives
_MOST_KERNELS = 30
_FEW_POOLS = 2  # with more, a column for each collective would leave most cells empty


def durations(focus: Focus, key: str = "name") -> Figure:
    milliseconds = _calls_of_row(focus, key)["dur_ns"].to_numpy() / NS_PER_MS
    marks = [Mark(focus.row["dur_ms"], "this call", "cursor")] if "dur_ms" in focus.row else []
    return Histogram(f"{_name_of_row(focus, key)} · duration", milliseconds, marks=marks, unit="ms")


def totals_by_rank(focus: Focus, key: str = "name") -> Figure:
    totals = _calls_of_row(focus, key).groupby("track")["dur_ns"].sum()
    return _track_bars(focus.data, f"{_name_of_row(focus, key)} · total", totals.to_frame("total_ms") / NS_PER_MS)


def largest_kernels(focus: Focus, key: str) -> Figure | None:
    totals = _calls_of_row(focus, key).groupby("name")["dur_ns"].sum().nlargest(_MOST_KERNELS)
    if totals.empty:
        return None
    labels = [focus.data.derived(short_kernel_names)[name] for name in totals.index]
    return Bars(
        f"{_name_of_row(focus, key)} · its kernels", labels, {"total": totals.to_numpy() / NS_PER_MS}, unit="ms"
    )


def idle_by_reason(focus: Focus) -> Figure:
    gaps = focus.rows[["track", "reason", "dur_ms"]]
    totals = gaps[gaps["track"] == focus.row["track"]].groupby("reason")["dur_ms"].sum().sort_values(ascending=False)
    reasons = totals.index.tolist()
    title = f"{focus.data.derived(track_labels)[focus.row['track']]} · idle time by reason"
    return Bars(title, reasons, {"idle": totals.to_numpy()}, reasons.index(focus.row["reason"]), unit="ms")


def message_bars(focus: Focus) -> Figure:
    in_run = (focus.rows["run"] == focus.row["run"]).to_numpy(bool)
    rows = focus.rows[in_run]
    labels = [message_name(row) for row in rows_in(rows)]
    waits = rows["wait_ms"].fillna(0).to_numpy()
    parts = (
        {"transfer": rows["total_ms"].to_numpy() - waits, "wait": waits}
        if waits.any()
        else {"total": rows["total_ms"].to_numpy()}
    )
    return Bars("time by message", labels, parts, int(np.count_nonzero(in_run[: focus.position])), unit="ms")


def rank_bars(focus: Focus) -> Figure:
    """A bar for each rank: the cursor's column if it is a time, or else compute and communication, stacked."""
    columns = [focus.column.name] if focus.column.type.unit == "ms" else ["compute_ms", "comm_ms"]
    rows = focus.rows[focus.rows["window_id"] == focus.row["window_id"]].set_index("track")
    return _track_bars(
        focus.data, f"{' + '.join(map(_words, columns))} by rank", rows[columns], cursor_track=focus.row["track"]
    )


def arrival_bars(focus: Focus) -> Figure:
    calls = focus.data.derived(arrivals)
    in_collective = (calls["window_id"] == focus.row["window_id"]) & (calls["collective"] == focus.row["collective"])
    calls = calls[in_collective].set_index("track").sort_values("dur_ns")
    parts = pd.DataFrame({"transfer_ms": calls["transfer_ns"], "wait_ms": calls["wait_ns"].fillna(0)}) / NS_PER_MS
    return _track_bars(focus.data, f"collective {focus.row['collective']} by rank, the last to arrive first", parts)


def step_bars(focus: Focus) -> Figure:
    in_run = (focus.rows["run"] == focus.row["run"]).to_numpy(bool)
    rows = focus.rows[in_run]
    tracks = _labels_of(focus.data, rows["track"])
    steps = ("step " + rows["step"].astype("str")).fillna("no step")
    labels = [f"{track} {step}" for track, step in zip(tracks, steps, strict=True)]
    parts = {_words(part): rows[part].to_numpy() for part in PARTS}
    cursor = int(np.count_nonzero(in_run[: focus.position]))
    return Bars("where each step's time goes", labels, parts, cursor, unit="ms")


def lateness_heatmap(focus: Focus) -> Figure | None:
    return focus.data.derived(_heatmap_of_window, focus.row["window_id"])


def bandwidth_by_size(focus: Focus) -> Figure | None:
    rows = focus.data.derived(collectives)
    rows = rows[(rows["run"] == focus.row["run"]) & (rows["busbw_gb_s"] > 0)]
    series = [
        Series(str(op), own["bytes"].to_numpy(float), own["busbw_gb_s"].to_numpy()) for op, own in rows.groupby("op")
    ]
    if not series:
        return None
    marks = [Mark(focus.row["bytes"], "this row", "cursor")] if focus.row["bytes"] else []
    return LineChart("bus bandwidth, GB/s", series, "size", log_x=True, joined=False, marks=marks, x_unit=SIZE)


def timeline_of_step(focus: Focus) -> Figure | None:
    return timeline_of_one_rank(focus.data, focus.row, whole_step=True)


def timeline_around(focus: Focus) -> Figure | None:
    return timeline_of_one_rank(focus.data, focus.row, whole_step=False)


def _heatmap_of_window(data: Data, window_id: int) -> Figure | None:
    calls = data.derived(arrivals)
    calls = calls[(calls["window_id"] == window_id) & (calls["ranks"] > 1)]
    if calls.empty:
        return None
    tracks = tracks_of(data).loc[calls["track"].unique()].sort_values("member").index
    nth_of_its_rank = calls.groupby("track").cumcount()
    positions = nth_of_its_rank if calls["pool"].nunique() > _FEW_POOLS else calls["collective"]
    last_position = int(positions.max())
    per_column = math.ceil((last_position + 1) * len(tracks) / _MOST_CELLS)

    grid = np.full((len(tracks), last_position // per_column + 1), np.nan)
    cells = (tracks.get_indexer(pd.Index(calls["track"])), positions.to_numpy() // per_column)
    np.fmax.at(grid, cells, calls["lateness_ns"] / NS_PER_MS)
    row_labels = _labels_of(data, tracks)
    column_labels = [str(column * per_column) for column in range(grid.shape[1])]
    return Heatmap("lateness · rank × collective", grid, row_labels, column_labels, unit="ms")


def _calls_of_row(focus: Focus, key: str) -> pd.DataFrame:
    """The kernels in the cursor's run that have its name, category, operator or range."""
    data, value = focus.data, focus.row[key]
    if key == "range":
        values = range_of_each_event(data, value)
    elif key == "category":
        values = data.derived(category_of_each_event)
    else:
        values = events_of(data)[key].array
    rows = np.flatnonzero(values.isna() if value is None else values == value)
    calls = events_of(data)[["track", "name", "class_code", "dur_ns"]].take(rows)
    track_is_in_run = (tracks_of(data)["run"] == focus.row["run"]).to_numpy()
    return calls.take(np.flatnonzero(track_is_in_run[calls["track"]] & (calls["class_code"] != COPY)))


def _name_of_row(focus: Focus, key: str) -> str:
    value = focus.row[key]
    return short_names([value])[value] if key == "name" else value or f"no {key}"


def _track_bars(data: Data, title: str, by_track: pd.DataFrame, cursor_track: int | None = None) -> Bars:
    """A bar for each row, stacked from its columns, with the stragglers flagged."""
    tracks = by_track.index.tolist()
    labels = _labels_of(data, tracks)
    parts = {_words(str(name)): values.to_numpy(float) for name, values in by_track.items()}
    cursor = None if cursor_track is None else tracks.index(cursor_track)
    flags = {tracks.index(track): "straggler" for track in straggling_tracks(data).intersection(tracks)}
    return Bars(title, labels, parts, cursor, flags, unit="ms")


def _labels_of(data: Data, tracks: Iterable[int]) -> list[str]:
    labels = data.derived(track_labels)
    return [labels[track] for track in tracks]


def _words(name: str) -> str:
    return name.removesuffix("_ms").replace("_", " ")
