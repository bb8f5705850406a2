"""What all charts share: the user's controls, axes, legends, and the one door to plotext."""

import math
import re
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotext
from rich.text import Text

from parsers.core.model.figures import Array, Mark
from tui.text.escaping import one_line

# The terminal's own colours, of which these read on light and dark alike. Each has a glyph that says the same.
COLOURS = ("cyan", "magenta", "green", "red", "blue", "default")
FILLS = "█▓▒░=+"
POINTS = "•×+o#~"

_PLOTEXT = threading.Lock()  # it has one global figure


@dataclass(frozen=True)
class Controls:
    log: int = 0  # presses of L
    level: int = 0  # presses of + less those of -: bins, smoothing or zoom
    pan: float = 0.0  # where a zoomed timeline starts, as a share of its length


@dataclass(frozen=True)
class Drawing:
    lines: list[Text]
    details: str = ""  # follows the title


def nothing(reason: str) -> Drawing:
    return Drawing([Text(f" {reason}", "dim")])


def brief(value: float) -> str:
    """Three significant digits, in few characters."""
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < size * 1000:
            return f"{value / size:.3g}{suffix}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e4 else f"{value + 0.0:.3g}"


def wrapped(text: str, width: int) -> list[Text]:
    paragraphs = [one_line(paragraph[:10_000]) for paragraph in text.split("\n")]
    return [Text(f" {line}") for part in paragraphs for line in textwrap.wrap(part, width - 2, break_on_hyphens=False)]


def fitted(label: str, width: int) -> Text:
    """Names often differ at their ends, so the middle goes."""
    label = one_line(label)
    if len(label) > width > 1:
        label = f"{label[: width // 2]}…{label[len(label) - (width - 1) // 2 :]}"
    text = Text(label)
    text.truncate(width, pad=True)
    return text


def _what_differs(labels: Sequence[str]) -> list[str]:
    """Without the words that all begin or end with."""
    words = [re.split(r"(?<=[\W_])|(?=[\W_])", label) for label in labels]
    for end in (0, -1):
        while all(len(own) > 1 and own[end] == words[0][end] for own in words):
            for own in words:
                del own[end]
    return ["".join(own) for own in words]


def legend(labels: Sequence[str], glyphs: str, width: int) -> Text:
    room = max(6, width // max(1, len(labels)) - 4)
    if len(set(labels)) > 1 and max(map(len, labels)) > room:
        labels = _what_differs(labels)
    line = Text()
    for place, label in enumerate(labels):
        name = fitted(label, room) if sum(len(each) + 4 for each in labels) > width else Text(one_line(label))
        name.rstrip()
        line += Text.assemble(" ", (glyphs[place % len(glyphs)], COLOURS[place % len(COLOURS)]), " ", name, " ")
    return line


@dataclass(frozen=True)
class Axis:
    """Maps values to places from 0 to 1. With `log`, `low` and `high` are logarithms."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, low: float, high: float, log: bool = False, margin: float = 0.0) -> "Axis":
        low, high = (math.log10(low), math.log10(high)) if log else np.clip([low, high], -1e300, 1e300).tolist()
        spread = high - low
        pad = spread * margin if spread > max(abs(low) * 1e-12, 1e-300) else max(abs(low) / 10, 1e-300) if low else 0.5
        return cls(low - pad, high + pad, log)

    @np.errstate(all="ignore")
    def place(self, values: Array | float) -> Array:
        result: Array = ((np.log10(values) if self.log else np.asarray(values)) - self.low) / (self.high - self.low)
        return result

    def value(self, place: float) -> float:
        value = self.low + place * (self.high - self.low)
        return float(10 ** min(value, 308) if self.log else value)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, and their labels."""
        if self.log and self.high - self.low < 1.5:
            return Axis(self.value(0), self.value(1)).ticks(most)
        rough = (self.high - self.low) / max(1, most)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        step = max(1, step) if self.log else step
        values = [step * n for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        values = [10.0 ** min(value, 308) for value in values] if self.log else values
        return list(zip(values, distinct_labels(values), strict=True))


def distinct_labels(values: Sequence[float]) -> list[str]:
    labels = [brief(value) for value in values]
    for digits in range(4, 16):
        if len(set(labels)) == len(labels):
            break
        labels = [f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:,.{digits}g}" for value in values]
    return labels


def ruler(labels: Sequence[tuple[int, str]], indent: int, width: int, centred: bool = True) -> Text:
    """Labels under their columns. One that would touch an earlier one is left out."""
    cells = [" "] * width
    for column, label in labels:
        start = min(max(0, indent + column - (len(label) // 2 if centred else 0)), width - len(label))
        if start >= 0 and not "".join(cells[max(0, start - 1) : start + len(label) + 1]).strip():
            cells[start : start + len(label)] = label
    return Text("".join(cells))


class Plot:
    """A plotext canvas addressed by cell. It is given finite numbers and short labels only, or it would crash."""

    def __init__(self, width: int, height: int, y_labels: dict[int, str], x_axis: Axis, marks: Sequence[Mark]) -> None:
        self._width, self._y_labels, self._x_axis = width, y_labels, x_axis
        self._indent = max(5, *map(len, y_labels.values())) + 1
        self.columns, self.rows = max(2, width - self._indent), height
        self._marks = [mark for mark in marks if 0 <= x_axis.place(mark.x) <= 1]
        self.lines: list[Text] = []

    @staticmethod
    def rows_left(height: int, marks: Sequence[Mark], has_legend: bool = False) -> int:
        """Beside the x axis, the marks' labels and a legend."""
        return max(2, height - 1 - bool(marks) - has_legend)

    def column_of(self, x: float) -> int:
        return min(self.columns - 1, int(self._x_axis.place(x) * self.columns))

    @contextmanager
    def drawing(self) -> Iterator[Any]:
        with _PLOTEXT:
            plotext.clear_figure()
            plotext.limit_size(False, False)
            plotext.plot_size(self._indent + self.columns, self.rows)
            plotext.theme("clear")
            plotext.xaxes(False, False)
            plotext.yaxes(True, False)
            plotext.xticks([])
            plotext.yticks(list(self._y_labels), [text.rjust(self._indent - 1) for text in self._y_labels.values()])
            plotext.xlim(0, self.columns - 1)
            plotext.ylim(0, self.rows - 1)
            for mark in self._marks:
                plotext.scatter([self.column_of(mark.x)] * self.rows, range(self.rows), marker="┊", color="red")
            yield plotext
            self.lines = list(Text.from_ansi(plotext.build()).split("\n"))[: self.rows]
        ticks = self._x_axis.ticks(max(2, self.columns // 10))
        self.lines.append(ruler([(self.column_of(x), label) for x, label in ticks], self._indent, self._width))
        if self._marks:
            self.lines.append(ruler([self._label(mark) for mark in self._marks], self._indent, self._width, False))

    def _label(self, mark: Mark) -> tuple[int, str]:
        """The arrow stays under the mark, and the words go to the side that has room."""
        column, words = self.column_of(mark.x), one_line(mark.label)
        if column + len(words) + 2 <= self.columns:
            return column, f"▲ {words}"
        words = words[: max(0, column + self._indent - 1)]
        return column - len(words) - 1, f"{words} ▲"
