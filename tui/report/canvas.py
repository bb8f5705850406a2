"""An SVG canvas with axes. Its colours are the page's variables, so that it suits a light and a dark page."""

import html
from collections.abc import Sequence

import numpy as np

from parsers.core.model.figures import Array, Mark
from tui.charts.axes import Axis
from tui.text.escaping import one_line
from tui.text.fitting import fitted

WIDTH = 900
LINE_HEIGHT = 18
_MARGIN = 24
_ROLE_COLOURS = {"plain": "faint", "cursor": "faint", "warning": "yellow", "error": "red"}
_PIXELS_PER_CHARACTER = 7
_LABEL_REACH = 0.4  # of the width, within which the labels of two marks could meet


def escaped(text: str) -> str:
    return html.escape(one_line(text))


class Canvas:
    """Places within the plot's area run from 0 to 1, from the left and from the bottom."""

    def __init__(self, height: int, left: int = 70, right: int = _MARGIN) -> None:
        self.width = WIDTH - left - right
        self._height = height
        self._left = left
        self._elements: list[str] = []
        self._marked: list[float] = []

    def svg(self) -> str:
        return f'<svg viewBox="0 0 {WIDTH} {self._height + 2 * _MARGIN}" role="img">{"".join(self._elements)}</svg>'

    def text(self, x: float, y: float, words: str, anchor: str = "start", shift: tuple[int, int] = (0, 4)) -> None:
        place = f'x="{self._x(x) + shift[0]:.1f}" y="{self._y(y) + shift[1]:.1f}"'
        self._elements.append(f'<text {place} text-anchor="{anchor}">{escaped(words)}</text>')

    def label(self, y: float, words: str) -> None:
        """At the left of the plot, cut to the room there."""
        self.text(0, y, fitted(words, self._left // _PIXELS_PER_CHARACTER).plain.rstrip(), "end", (-6, 4))

    def line(self, xs: Array | Sequence[float], ys: Array | Sequence[float], colour: str, dashed: bool = False) -> None:
        points = " ".join(f"{self._x(x):.1f},{self._y(y):.1f}" for x, y in zip(xs, ys, strict=True))
        dashes = ' stroke-dasharray="4 4"' if dashed else ""
        self._elements.append(f'<polyline points="{points}" style="stroke:var(--{colour})"{dashes}/>')

    def dot(self, x: float, y: float, colour: str, radius: float = 2) -> None:
        place = f'cx="{self._x(x):.1f}" cy="{self._y(y):.1f}" r="{radius}"'
        self._elements.append(f'<circle {place} style="fill:var(--{colour})"/>')

    def box(self, xs: tuple[float, float], ys: tuple[float, float], colour: str, opacity: float = 1) -> None:
        left, top = self._x(xs[0]), self._y(ys[1])
        size = f'width="{self._x(xs[1]) - left:.1f}" height="{max(1, self._y(ys[0]) - top):.1f}"'
        style = f'style="fill:var(--{colour});opacity:{opacity:.2f}"'
        self._elements.append(f'<rect x="{left:.1f}" y="{top:.1f}" {size} {style}/>')

    def axes(self, x_axis: Axis, y_axis: Axis | None = None) -> None:
        for value, label in x_axis.ticks(8):
            self.text(float(x_axis.position(value)), 0, label, "middle", (0, LINE_HEIGHT))
        if y_axis:
            for value, label in y_axis.ticks(5):
                y = float(y_axis.position(value))
                self.line([0, 1], [y, y], "rule")
                self.label(y, label)

    def mark(self, mark: Mark, axis: Axis) -> None:
        if axis.holds(mark.x):
            x = float(axis.position(mark.x))
            self.line([x, x], [0, 1], _ROLE_COLOURS[mark.role], dashed=True)
            anchor, side = ("start", 4) if x < 0.7 else ("end", -4)
            neighbours = sum(abs(other - x) < _LABEL_REACH for other in self._marked)
            self.text(x, 1, mark.label, anchor, (side, neighbours * LINE_HEIGHT - 4))
            self._marked.append(x)

    def threshold(self, mark: Mark, axis: Axis) -> None:
        if axis.holds(mark.x):
            y = float(axis.position(mark.x))
            self.line([0, 1], [y, y], _ROLE_COLOURS[mark.role], dashed=True)
            self.text(1, y, mark.label, "end", (0, -4))

    def _x(self, x: float) -> float:
        return self._left + _on_the_canvas(x) * self.width

    def _y(self, y: float) -> float:
        return _MARGIN + (1 - _on_the_canvas(y)) * self._height


def _on_the_canvas(place: float) -> float:
    return 0 if np.isnan(place) else max(0, min(place, 1))
