"""Where the user is in a timeline: on which event, and with how much time in view."""

import math
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from parsers.core.model.figures import Lane, Timeline
from tui.charts.timeline import first_view, in_view

_SHORTEST_VIEW = 1e-4  # in the timeline's unit
_PANS_PER_SCREEN = 4
_FITTED_SHARE = 0.8  # of the view, that an event takes once it is fitted


@dataclass(frozen=True)
class TimelineCursor:
    """Each method gives the cursor as it is afterwards, and an equal one if it can go no further."""

    figure: Timeline = field(compare=False)
    whole: tuple[float, float]
    low: float
    high: float
    lane_number: int = 0
    position: int = 0
    time: float = 0  # a moment in the event, which moving between lanes keeps

    @classmethod
    def opening(cls, figure: Timeline) -> "TimelineCursor":
        whole, view = first_view(replace(figure, span=None)), first_view(figure)
        cursor = cls(figure, (whole.low, whole.high), view.low, view.high)
        if figure.selected:
            return cursor._on(*figure.selected)
        main = next(number for number, lane in enumerate(figure.lanes) if not lane.is_minor)
        return cursor._on(main, _nearest(figure.lanes[main], view.low))

    @property
    def lane(self) -> Lane:
        return self.figure.lanes[self.lane_number]

    @property
    def start(self) -> float:
        return float(self.lane.starts[self.position])

    @property
    def end(self) -> float:
        return float(self.lane.ends[self.position])

    @property
    def length(self) -> float:
        """Of the time in view."""
        return self.high - self.low

    def stepped(self, events: int) -> "TimelineCursor":
        position = max(0, min(self.position + events, len(self.lane.starts) - 1))
        return self if position == self.position else self._on(self.lane_number, position)

    def in_next_lane(self, step: int, lanes: int = 1) -> "TimelineCursor":
        """Passes over lanes with nothing in view, so that the view stays."""
        ahead = range(self.lane_number + step, len(self.figure.lanes) if step > 0 else -1, step)
        filled = (number for number in ahead if len(in_view(self.figure.lanes[number], self.low, self.high)))
        reached = list(islice(filled, lanes))
        return self.pointed_at(reached[-1], self.time) if reached else self

    def pointed_at(self, lane_number: int, time: float) -> "TimelineCursor":
        """Goes to the nearest event in view, if the lane has any."""
        lane = self.figure.lanes[lane_number]
        candidates = in_view(lane, self.low, self.high)
        if not len(candidates):
            return self
        distances = np.maximum(lane.starts[candidates] - time, time - lane.ends[candidates])
        return replace(self, lane_number=lane_number, position=int(candidates[distances.argmin()]), time=time)

    def zoomed(self, steps: int) -> "TimelineCursor":
        """Keeps the cursor's event at its place on the screen."""
        pivot = min(max(self.time, self.start, self.low), self.end, self.high)
        length = max(_SHORTEST_VIEW, self.length * 0.5**steps)
        zoomed = self._showing(pivot - (pivot - self.low) * length / self.length, length)
        return self if math.isclose(zoomed.length, self.length) else replace(zoomed, time=pivot)

    def panned(self, steps: int) -> "TimelineCursor":
        """Takes the cursor along."""
        panned = self._showing(self.low + steps * self.length / _PANS_PER_SCREEN, self.length)
        if math.isclose(panned.low, self.low):
            return self
        time = self.time + panned.low - self.low
        return replace(panned.pointed_at(self.lane_number, time), time=time)

    def fitted(self) -> "TimelineCursor":
        length = max(_SHORTEST_VIEW, (self.end - self.start) / _FITTED_SHARE)
        middle = (self.start + self.end) / 2
        return replace(self._showing(middle - length / 2, length), time=middle)

    def showing_all(self) -> "TimelineCursor":
        return replace(self, low=self.whole[0], high=self.whole[1])

    def _on(self, lane_number: int, position: int) -> "TimelineCursor":
        """Brings the event into view, if too little of it is."""
        moved = replace(self, lane_number=lane_number, position=position)
        visible = min(moved.end, self.high) - max(moved.start, self.low)
        if visible < min(moved.end - moved.start, self.length / _PANS_PER_SCREEN) or visible < 0:
            margin = max(self.length / _PANS_PER_SCREEN, (self.length - (moved.end - moved.start)) / 2)
            moved = moved._showing(moved.start - margin, self.length)
        return replace(moved, time=(max(moved.start, moved.low) + min(moved.end, moved.high)) / 2)

    def _showing(self, low: float, length: float) -> "TimelineCursor":
        first, last = self.whole
        length = min(length, last - first)
        low = max(first, min(low, last - length))
        return replace(self, low=low, high=low + length)


def _nearest(lane: Lane, time: float) -> int:
    return min(int(np.searchsorted(lane.starts, time)), len(lane.starts) - 1)
