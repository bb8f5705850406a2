"""What a chart shows, as plain data. Binning, smoothing, scaling and drawing are the screen's work.

Arrays may be of any length and may hold NaN and infinities.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from parsers.core.model.findings import Rows
from parsers.core.quantities import quantity

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = Any

MOST_SERIES = 6  # in one chart: there are that many colours


@dataclass(frozen=True)
class Mark:
    """A labelled place on an axis."""

    x: float
    label: str
    role: Literal["plain", "cursor", "warning", "error"] = "plain"


@dataclass(frozen=True)
class Histogram:
    title: str
    values: Array
    weights: Array | None = None  # how often each value occurs, for data that is already counted
    marks: Sequence[Mark] = ()
    log_counts: bool | None = False  # None: log where the tallest bin is at least 3 times the third tallest
    summary: str | None = None  # replaces n and the percentiles, where `values` only approximate them
    unit: str = ""  # as a column's type has it
    colour: int | None = None  # where it is overlaid; as a Series has it


@dataclass(frozen=True)
class OverlaidHistograms:
    """Several on one axis, each as shares of its own total."""

    title: str
    members: dict[str, Histogram]


@dataclass(frozen=True)
class Series:
    label: str
    x: Array
    y: Array
    colour: int | None = None  # a number that it has in every chart, such as its run's


@dataclass(frozen=True)
class LineChart:
    title: str
    series: Sequence[Series]
    x_label: str
    log_x: bool = False
    joined: bool = True  # False draws points only
    marks: Sequence[Mark] = ()
    unit: str = ""
    x_unit: str = ""
    thresholds: Sequence[Mark] = ()  # on the y axis
    highlights: Series | None = None  # some of the first series' points
    has_warm_up: bool = False  # its first values may lie far off, and are then left out


@dataclass(frozen=True)
class Bars:
    """One horizontal bar for each label, stacked if there are several parts. The cursor's bar stays in view."""

    title: str
    labels: Sequence[str]
    parts: dict[str, Array]
    cursor: int | None = None
    flags: dict[int, str] | None = None  # a word beside some bars, such as "straggler"
    unit: str = ""
    threshold: Mark | None = None
    flags_warn: bool = True  # False where they only point something out


@dataclass(frozen=True)
class Heatmap:
    title: str
    values: Array  # rows × columns
    row_labels: Sequence[str]
    column_labels: Sequence[str]
    pool: Literal["max", "mean"] = "max"  # how cells merge when there are more than the terminal has
    limits: tuple[float, float] | None = None  # of the shades, where it shares them with another
    unit: str = ""
    levels: Sequence[str] = ()  # where the values are states, numbered from 0, their names


@dataclass(frozen=True)
class Breakdown:
    """A whole in its parts, for a single line."""

    title: str
    parts: dict[str, float]
    unit: str = ""

    @property
    def total(self) -> float:
        return sum(self.parts.values())

    def share(self, part: str) -> float:
        return self.parts[part] / self.total

    def in_words(self) -> str:
        shares = ", ".join(f"{part} {self.share(part):.0%}" for part in self.parts)
        return f"A {self.title} takes {quantity(self.total, self.unit)}: {shares}."


class LaneEvents(Protocol):
    """Speaks of a lane's events by their positions. A lane may have millions, and few are ever asked for."""

    def name(self, position: int) -> str: ...

    def details(self, position: int) -> list[str]: ...

    def rows(self, position: int) -> Rows | None:
        """Where Enter leads."""


@dataclass(frozen=True)
class Lane:
    label: str
    starts: Array  # in order
    ends: Array
    classes: Array  # each an index into Timeline.classes
    events: LaneEvents | None = None
    owner: str = ""  # such as a rank; the lanes of one stand together
    is_minor: bool = False  # it gives way to the others in a small chart


@dataclass(frozen=True)
class Timeline:
    title: str
    lanes: Sequence[Lane]
    classes: Sequence[str]
    unit: str = "ms"
    span: tuple[float, float] | None = None  # the time that it is about, if not all
    selected: tuple[int, int] | None = None  # a lane, and the position of an event in it


@dataclass(frozen=True)
class Note:
    """Words in the chart's place: a finding in full, or why there is nothing to draw."""

    title: str
    text: str


@dataclass(frozen=True)
class Branch:
    text: str
    depth: int = 0  # 0 is a root
    severity: str | None = None
    place: str = ""  # where it was seen


@dataclass(frozen=True)
class Tree:
    """Causes, each with what follows from it."""

    title: str
    branches: Sequence[Branch]

    def place_of(self, branch: Branch) -> str:
        """For where the title is not shown above the branch."""
        file, colon, line = branch.place.partition(":")
        if self.title.endswith(file):
            return f"{self.title}{colon}{line}"
        return f"{self.title} · {branch.place}"


@dataclass(frozen=True)
class Quotation:
    """Lines of a log. The one that it is about stays in view."""

    title: str
    lines: Sequence[tuple[int, str]]
    about: int

    def near(self, before: int, after: int) -> list[tuple[int, str]]:
        return [(number, text) for number, text in self.lines if -before <= number - self.about <= after]


@dataclass(frozen=True)
class Panels:
    """Figures in a grid, row by row."""

    title: str
    figures: Sequence[Figure]
    columns: int | None = 2  # None: as many as suit the room


Words: TypeAlias = Note | Tree | Quotation
Figure: TypeAlias = Histogram | OverlaidHistograms | LineChart | Bars | Heatmap | Timeline | Panels | Words
