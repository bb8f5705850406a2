"""When the GPUs work, and at what."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.intervals import Cover
from parsers.kernels.analysis.traces import NS_PER_MS, batches, tracks_of
from parsers.kernels.records import COMM, COMPUTE, COPY

# The columns that add up to a span, and their words.
PARTS = {"busy_compute_ms": "compute", "exposed_comm_ms": "exposed comm", "copy_ms": "copies", "idle_ms": "idle"}


class BusyTime:
    """Some tracks laid end to end on one clock, so that one search answers for all of them."""

    def __init__(self, data: Data, tracks: range, events: pd.DataFrame) -> None:
        spans = tracks_of(data)["span_ns"].fillna(0).to_numpy()[tracks.start : tracks.stop]
        self._tracks = tracks
        self._offsets = np.cumsum(spans) - spans
        self._starts, self._ends = self.times(events)
        self._class_codes = events["class_code"].to_numpy()
        self.has_copies = bool((self._class_codes == COPY).any())

    def own(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those of the rows whose `track` is among its own."""
        return rows[rows["track"].between(self._tracks.start, self._tracks.stop, inclusive="left")]

    def times(self, spans: pd.DataFrame) -> tuple[Array, Array]:
        """The starts and ends on this clock of its own rows, which have `track`, `start_ns` and `end_ns`."""
        offsets = self._offsets[spans["track"].to_numpy(int) - self._tracks.start]
        return spans["start_ns"].to_numpy() + offsets, spans["end_ns"].to_numpy() + offsets

    def cover(self, *classes: int) -> Cover:
        chosen = np.logical_or.reduce([self._class_codes == code for code in classes])
        return Cover.of(self._starts[chosen], self._ends[chosen])


def busy_times(data: Data) -> Iterator[BusyTime]:
    return (BusyTime(data, tracks, events) for tracks, events in batches(data))


def split(data: Data, spans: pd.DataFrame) -> pd.DataFrame:
    """For rows that have `track`, `start_ns` and `end_ns`, their `span_ms` and the PARTS."""
    return pd.concat([_split(busy, busy.own(spans)) for busy in busy_times(data)]).reindex(spans.index)


def _split(busy: BusyTime, spans: pd.DataFrame) -> pd.DataFrame:
    span = (spans["end_ns"] - spans["start_ns"]).to_numpy()
    times = busy.times(spans)
    in_compute = busy.cover(COMPUTE).within(*times)
    in_kernels = busy.cover(COMPUTE, COMM).within(*times)
    at_all = busy.cover(COMPUTE, COMM, COPY).within(*times) if busy.has_copies else in_kernels
    parts = (in_compute, in_kernels - in_compute, at_all - in_kernels, span - at_all)
    return pd.DataFrame({"span_ms": span, **dict(zip(PARTS, parts, strict=True))}, spans.index) / NS_PER_MS


def idle_ns(data: Data) -> Array:
    """Each track's time without any GPU work."""
    tracks = whole_tracks(data)
    covered = [busy.cover(COMPUTE, COMM, COPY).within(*busy.times(busy.own(tracks))) for busy in busy_times(data)]
    idle: Array = tracks["end_ns"].to_numpy() - np.concatenate(covered)
    return idle


def whole_tracks(data: Data) -> pd.DataFrame:
    """Each track as a row with `track`, `start_ns` and `end_ns`."""
    tracks = tracks_of(data)
    return pd.DataFrame({"track": tracks.index, "start_ns": 0.0, "end_ns": tracks["span_ns"]})
