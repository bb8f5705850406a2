"""The charts of the kernel views."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array, Bars, Figure, Heatmap, Histogram, Lane, LineChart, Mark, Series, Timeline
from parsers.core.model.symbols import short_names
from parsers.core.model.views import Focus, Row
from parsers.core.quantities import SIZE
from parsers.core.tables.data import Data
from parsers.kernels.analysis.steps import PARTS
from parsers.kernels.analysis.stragglers import straggling_tracks
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, tracks_of
from parsers.kernels.analysis.waiting import arrivals
from parsers.kernels.records import CLASSES
from parsers.kernels.rows import collectives

_MOST_CELLS = 1 << 21  # in the heatmap; beyond that, a column holds several collectives
_FEW_POOLS = 2  # with more, a column for each collective would leave most cells empty


def durations(focus: Focus) -> Figure:
    milliseconds = _calls_of_kernel(focus)["dur_ns"].to_numpy() / NS_PER_MS
    marks = [Mark(focus.row["dur_ms"], "this call", "cursor")] if "dur_ms" in focus.row else []
    return Histogram(f"{_short_name(focus.row)} · duration", milliseconds, marks=marks, unit="ms")


def totals_by_rank(focus: Focus) -> Figure:
    totals = _calls_of_kernel(focus).groupby("track")["dur_ns"].sum()
    return _track_bars(focus.data, f"{_short_name(focus.row)} · total", totals.to_frame("total_ms") / NS_PER_MS)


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
    tracks = focus.data.derived(_track_labels)[rows["track"]]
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


def timeline(focus: Focus) -> Figure | None:
    """The events of the cursor's track and step, in a lane for each stream."""
    track, step = focus.row["track"], focus.row["step"]
    events = events_of(focus.data)
    start, stop = events["track"].searchsorted([track, track + 1])
    events = events.iloc[start:stop]
    in_step = events["step"].isna() if step is None else events["step"].isin([step])
    events = events[in_step & events["start_ns"].notna()]
    if events.empty:
        return None

    origin = tracks_of(focus.data)["origin_ns"][track]
    lanes = [
        Lane(
            label=f"stream {stream}",
            starts=(own["start_ns"].to_numpy() + origin) / NS_PER_MS,
            ends=(own["end_ns"].to_numpy() + origin) / NS_PER_MS,
            classes=own["category"].to_numpy(),
        )
        for stream, own in events.groupby("stream", dropna=False)
    ]
    title = str(focus.data.derived(_track_labels)[track])
    if step is not None:
        title += f" · step {step}"
    return Timeline(title, lanes, CLASSES)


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
    row_labels = data.derived(_track_labels)[tracks].tolist()
    column_labels = [str(column * per_column) for column in range(grid.shape[1])]
    return Heatmap("lateness · rank × collective", grid, row_labels, column_labels, unit="ms")


def _calls_of_kernel(focus: Focus) -> pd.DataFrame:
    """The calls of the cursor's kernel in the cursor's run."""
    rows = focus.data.derived(_event_rows_by_name)[focus.row["name"]]
    calls = events_of(focus.data)[["track", "dur_ns"]].take(rows)
    track_is_in_run = (tracks_of(focus.data)["run"] == focus.row["run"]).to_numpy()
    return calls.take(np.flatnonzero(track_is_in_run[calls["track"]]))


def _event_rows_by_name(data: Data) -> dict[Hashable, Array]:
    return {name: np.asarray(rows) for name, rows in events_of(data).groupby("name").indices.items()}


def _track_bars(data: Data, title: str, by_track: pd.DataFrame, cursor_track: int | None = None) -> Bars:
    """A bar for each row, stacked from its columns, with the stragglers flagged."""
    tracks = by_track.index.tolist()
    labels = data.derived(_track_labels)[tracks].tolist()
    parts = {_words(str(name)): values.to_numpy(float) for name, values in by_track.items()}
    cursor = None if cursor_track is None else tracks.index(cursor_track)
    flags = {tracks.index(track): "straggler" for track in straggling_tracks(data).intersection(tracks)}
    return Bars(title, labels, parts, cursor, flags, unit="ms")


def _words(name: str) -> str:
    return name.removesuffix("_ms").replace("_", " ")


def _track_labels(data: Data) -> Array:
    """Labels such as `rank 3`, or `rank 3 w1` in a run with several windows."""
    tracks = tracks_of(data)
    labels = tracks["label"].where(tracks["member"].notna(), "?")
    several_windows = tracks.groupby("run")["window"].transform("max") > 0
    return labels.mask(several_windows, labels + " w" + tracks["window"].astype("str")).to_numpy()


def _short_name(row: Row) -> str:
    return short_names([row["name"]])[row["name"]]
