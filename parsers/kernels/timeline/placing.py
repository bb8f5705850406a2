"""Where a track's times go on a timeline, and where its events lead."""

from dataclasses import dataclass

import numpy as np

from parsers.core.model.figures import Array, Lane, LaneEvents
from parsers.core.model.findings import Rows, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.kernels import records
from parsers.kernels.analysis.traces import NS_PER_MS, tracks_of
from parsers.kernels.labels import track_labels

# The first four have the colours of a step's parts.
CLASSES = (*records.CLASSES, "idle", "annotation", "host")
IDLE, ANNOTATION, ON_HOST = range(len(records.CLASSES), len(CLASSES))


@dataclass(frozen=True)
class Placing:
    data: Data
    track: int
    facts: Row  # the track's
    offset_ns: float

    @classmethod
    def of(cls, data: Data, track: int, offset_ns: float | None = None) -> "Placing":
        """By default the track goes by its own clock."""
        facts = next(rows_in(tracks_of(data).loc[[track]]))
        return cls(data, track, facts, facts["origin_ns"] if offset_ns is None else offset_ns)

    def in_ms(self, nanoseconds: Array) -> Array:
        times: Array = (np.asarray(nanoseconds, float) + self.offset_ns) / NS_PER_MS
        return times

    def lane(self, label: str, starts: Array, ends: Array, classes: Array | int, events: LaneEvents) -> Lane:
        owner = self.data.derived(track_labels)[self.track]
        return Lane(label, self.in_ms(starts), self.in_ms(ends), np.broadcast_to(classes, len(starts)), events, owner)

    def rows(self, view: str, **cursor: object) -> Rows:
        """The track's rows of a view."""
        return rows_of(view, cursor, **{name: self.facts[name] for name in ("run", "member", "window")})

    def row_that_starts(self, view: str, start_ns: float, **more: object) -> Rows:
        return self.rows(view, start_ms=(float(start_ns) + self.facts["origin_ns"]) / NS_PER_MS, **more)
