"""What the user has changed about a chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

_PANS_PER_SCREEN = 4
_MOST_ZOOM = 20
_ROUNDING_ERROR = 1e-12


@dataclass(frozen=True)
class Controls:
    """Places on the x axis are shares of its whole length."""

    log: int = 0  # presses of L
    level: int = 0  # presses of + less those of -: bins or smoothing
    zoom: int = 0  # each halves what is in view
    pan: float = 0.0  # where that starts
    cursor: float | None = None  # where values are read out
    in_colour: bool = True  # without colour, or without Braille, curves differ by their markers
    in_a_grid: bool = False  # which has one legend for all, and names the x axis

    @property
    def log_y(self) -> bool:
        """Each press of L turns the logarithm of counts, heights or shades on or off."""
        return self.log % 2 == 1

    @property
    def log_x(self) -> bool:
        """Every second press does so for a histogram's values."""
        return self.log % 4 >= 2

    @property
    def visible_share(self) -> float:
        return 0.5**self.zoom

    def in_whole(self, position: float) -> float:
        """The place on the whole axis of a position from 0 to 1 in what is in view."""
        return self.pan + position * self.visible_share

    def cell_of_cursor(self, cells: int) -> int | None:
        """Which of so many equal parts of what is in view has the cursor."""
        if self.cursor is None:
            return None
        return max(0, min(cells - 1, int((self.cursor - self.pan) / self.visible_share * cells)))

    def stops_in(self, cells: Iterable[int], count: int) -> list[float]:
        """The middles of some of so many equal parts of what is in view."""
        return [self.in_whole((cell + 0.5) / count) for cell in cells]

    def zoomed(self, steps: int) -> "Controls":
        """Zooms around the cursor or, without one, the middle."""
        middle = self.in_whole(0.5) if self.cursor is None else self.cursor
        zoomed = replace(self, zoom=max(0, min(self.zoom + steps, _MOST_ZOOM)))
        return zoomed._starting_at(middle - zoomed.visible_share / 2)

    def panned(self, steps: int) -> "Controls":
        return replace(self._starting_at(self.pan + steps * self.visible_share / _PANS_PER_SCREEN), cursor=None)

    def with_cursor_moved(self, step: int, stops: Sequence[float]) -> "Controls":
        """Goes to the next of the places that have a value. It enters from the edge, and pans past the other."""
        ahead = sorted(stops, reverse=step < 0)
        if self.cursor is not None:
            ahead = [stop for stop in ahead if (stop - self.cursor) * step > _ROUNDING_ERROR]
        if ahead:
            return replace(self, cursor=ahead[0])
        return replace(self.panned(step), cursor=self.cursor)

    def _starting_at(self, pan: float) -> "Controls":
        return replace(self, pan=max(0, min(pan, 1 - self.visible_share)))
