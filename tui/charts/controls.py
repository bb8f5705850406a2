"""What the user has changed about a chart."""

from dataclasses import dataclass, replace

_PANS_PER_SCREEN = 4


@dataclass(frozen=True)
class Controls:
    log: int = 0  # presses of L
    level: int = 0  # presses of + less those of -: bins, smoothing or zoom
    pan: float = 0.0  # where a zoomed timeline starts, as a share of its length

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
        """How much of a timeline is in view. Each level halves it."""
        return 0.5 ** max(0, self.level)

    def at_level(self, level: int) -> "Controls":
        """A timeline zooms around the middle of what is in view."""
        zoomed = replace(self, level=level)
        return zoomed._starting_at(self.pan + (self.visible_share - zoomed.visible_share) / 2)

    def panned(self, steps: int) -> "Controls":
        return self._starting_at(self.pan + steps * self.visible_share / _PANS_PER_SCREEN)

    def _starting_at(self, pan: float) -> "Controls":
        return replace(self, pan=max(0, min(pan, 1 - self.visible_share)))
