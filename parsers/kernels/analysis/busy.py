"""When the GPUs work, and at what."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.intervals import Cover
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, tracks_of
from parsers.kernels.records import COMPUTE, COPY

# The columns that add up to a span, and their words.
PARTS = {"busy_compute_ms": "compute", "exposed_comm_ms": "exposed comm", "copy_ms": "copies", "idle_ms": "idle"}


@dataclass(frozen=True)
class BusyTime:
    """All tracks laid end to end on one clock, so that one search answers for all of them."""

    offsets: Array  # of each track
    starts: Array  # of each event
    ends: Array
    class_codes: Array

    @cached_property
    def at_all(self) -> Cover:
        return Cover.of(self.starts, self.ends)

    @cached_property
    def in_kernels(self) -> Cover:
        return self._cover(self.class_codes != COPY)

    @cached_property
    def in_compute(self) -> Cover:
        return self._cover(self.class_codes == COMPUTE)

    def within(self, cover: Cover, spans: pd.DataFrame) -> Array:
        """The covered nanoseconds of rows that have `track`, `start_ns` and `end_ns`."""
        offsets = self.offsets[spans["track"]]
        return cover.within(spans["start_ns"].to_numpy() + offsets, spans["end_ns"].to_numpy() + offsets)

    def split(self, spans: pd.DataFrame) -> pd.DataFrame:
        """For such rows, `span_ms` and the PARTS."""
        span = (spans["end_ns"] - spans["start_ns"]).to_numpy()
        in_compute = self.within(self.in_compute, spans)
        in_kernels = self.within(self.in_kernels, spans)
        at_all = self.within(self.at_all, spans)
        parts = (in_compute, in_kernels - in_compute, at_all - in_kernels, span - at_all)
        return pd.DataFrame({"span_ms": span, **dict(zip(PARTS, parts, strict=True))}, spans.index) / NS_PER_MS

    def _cover(self, chosen: Array) -> Cover:
        return Cover.of(self.starts[chosen], self.ends[chosen])


def busy_time(data: Data) -> BusyTime:
    events = events_of(data)
    spans = tracks_of(data)["span_ns"].fillna(0).to_numpy()
    offsets = np.cumsum(spans) - spans
    of_events = offsets[events["track"]]
    starts, ends = (events[name].to_numpy() + of_events for name in ("start_ns", "end_ns"))
    return BusyTime(offsets, starts, ends, events["class_code"].to_numpy())


def whole_tracks(data: Data) -> pd.DataFrame:
    """Each track as a row with `track`, `start_ns` and `end_ns`."""
    tracks = tracks_of(data)
    return pd.DataFrame({"track": tracks.index, "start_ns": 0.0, "end_ns": tracks["span_ns"]})
