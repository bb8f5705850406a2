"""A row's place in time. Times are those of the column `start_ms` for the row's own rank."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from parsers.core.model.figures import Lane, Timeline
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.kernels.analysis.clocks import clock_shifts
from parsers.kernels.analysis.steps import step_spans
from parsers.kernels.analysis.stragglers import straggling_tracks
from parsers.kernels.analysis.traces import tracks_of
from parsers.kernels.labels import track_labels
from parsers.kernels.timeline.gpu import idle_lane, step_lane, stream_lanes
from parsers.kernels.timeline.host import host_lanes
from parsers.kernels.timeline.placing import CLASSES, Placing

MOST_RANKS = 32
_MARGIN = 1.5  # on each side of an event, in its own lengths
_LEAST_MARGIN_MS = 0.1
_TRACKS_KEPT = 4  # a track's lanes hold its host's events, which may be millions


def timeline_of_one_rank(data: Data, row: Row, whole_step: bool) -> Timeline | None:
    if not _has_place(data, row):
        return None
    lanes = data.derived(_recent_lanes)(row["track"])
    title = data.derived(track_labels)[row["track"]]
    if row.get("step") is not None:
        title += f" · step {row['step']}"
    span = _step_around(data, row) if whole_step else _surroundings(data, row)
    return Timeline(title, lanes, CLASSES, span=span, selected=_event_of(data, row, lanes))


def timeline_of_all_ranks(data: Data, row: Row) -> Timeline | None:
    """The row's rank with its host, and below it the streams of the others."""
    if not _has_place(data, row):
        return None
    own = data.derived(_recent_lanes)(row["track"])
    others, note = _other_ranks(data, row["track"])
    title = " · ".join(filter(None, (data.derived(track_labels)[row["track"]], note)))
    return Timeline(title, [*own, *others], CLASSES, span=_surroundings(data, row), selected=_event_of(data, row, own))


def _has_place(data: Data, row: Row) -> bool:
    if row.get("track") is None or ("start_ns" in row and row["start_ns"] is None):
        return False
    return bool(tracks_of(data)["span_ns"][row["track"]] > 0)


def _recent_lanes(data: Data) -> Callable[[int], list[Lane]]:
    @lru_cache(_TRACKS_KEPT)
    def lanes_of(track: int) -> list[Lane]:
        placing = Placing.of(data, track)
        return [*host_lanes(placing), *step_lane(placing), *stream_lanes(placing), *idle_lane(placing)]

    return lanes_of


def _other_ranks(data: Data, track: int) -> tuple[list[Lane], str]:
    """Their lanes, and a note on how their clocks are set."""
    tracks = tracks_of(data)
    in_window = tracks[(tracks["window_id"] == tracks["window_id"][track]) & (tracks["span_ns"] > 0)].drop(track)
    if in_window.empty:
        return [], ""
    stragglers = straggling_tracks(data)
    others = sorted(in_window.sort_values("member").index, key=lambda other: other not in stragglers)[: MOST_RANKS - 1]
    shifts = clock_shifts(data, track)
    lanes: list[Lane] = []
    unaligned = 0
    for other in others:
        offset_ns = None
        if tracks["file"][other] != tracks["file"][track]:  # one file has one clock
            if other in shifts:
                offset_ns = tracks["origin_ns"][track] + shifts[other]
            else:
                unaligned += 1
        lanes += stream_lanes(Placing.of(data, other, offset_ns))

    shown = f"{len(others):,} of {len(in_window):,}" if len(others) < len(in_window) else f"{len(others):,}"
    if unaligned:
        return lanes, f"{shown} more below; {unaligned:,} on clocks that may be off"
    return lanes, f"{shown} more below, on aligned clocks"


def _place(data: Data, row: Row) -> tuple[float, float] | None:
    if "start_ns" not in row:
        return None
    start, end = Placing.of(data, row["track"]).in_ms(np.array([row["start_ns"], row["end_ns"]]))
    return start, end


def _surroundings(data: Data, row: Row) -> tuple[float, float] | None:
    place = _place(data, row)
    if place is None or "span_ms" in row:  # a step is its own surroundings
        return place
    start, end = place
    margin = max(_MARGIN * (end - start), _LEAST_MARGIN_MS)
    return start - margin, end + margin


def _step_around(data: Data, row: Row) -> tuple[float, float] | None:
    steps = data.derived(step_spans)
    steps = steps[steps["track"] == row["track"]]
    step = steps.iloc[min(len(steps) - 1, int(np.searchsorted(steps["end_ns"], row["start_ns"], side="right")))]
    return _place(data, step.to_dict())


def _event_of(data: Data, row: Row, lanes: Sequence[Lane]) -> tuple[int, int] | None:
    """The lowest event that takes exactly the row's time."""
    place = _place(data, row)
    if place is None:
        return None
    for number in reversed(range(len(lanes))):
        found = np.flatnonzero((lanes[number].starts == place[0]) & (lanes[number].ends == place[1]))
        if len(found):
            return number, int(found[0])
    return None
