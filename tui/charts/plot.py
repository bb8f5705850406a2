"""The only use of plotext: a canvas for histograms and curves, with its axes and marks."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import plotext
from rich.text import Text

from parsers.core.model.figures import Mark
from tui.charts.axes import Axis, RulerLabel, ruler
from tui.text.escaping import one_line

USUAL_INDENT = 6  # the y labels and the axis beside them, unless a label is longer
_COLUMNS_PER_TICK = 10

_PLOTEXT = threading.Lock()  # it has one global figure


def canvas_rows(height: int, marks: Sequence[Mark] = (), has_legend: bool = False) -> int:
    """The rows that are left for the canvas, after the x axis, the marks' labels and a legend."""
    rows = height - 1
    if marks:
        rows -= 1
    if has_legend:
        rows -= 1
    return max(2, rows)


class Plot:
    """A plotext canvas whose coordinates are cells. Give it finite numbers and short labels only, or it crashes."""

    def __init__(
        self, width: int, rows: int, y_labels: dict[int, str], x_axis: Axis, marks: Sequence[Mark] = ()
    ) -> None:
        """`y_labels` has the label of some of the rows, counted from the bottom."""
        self._width = width
        self._y_labels = y_labels
        self._x_axis = x_axis
        self._marks = [mark for mark in marks if 0 <= x_axis.position(mark.x) <= 1]
        self._indent = max(USUAL_INDENT, *(len(label) + 1 for label in y_labels.values()))
        self.columns = max(2, width - self._indent)
        self.rows = rows
        self.lines: list[Text] = []

    @contextmanager
    def canvas(self) -> Iterator[Any]:
        """Lends plotext, ready to be drawn on. Afterwards, `lines` has the result."""
        with _PLOTEXT:
            self._set_up()
            yield plotext
            self.lines = list(Text.from_ansi(plotext.build()).split("\n"))[: self.rows]
        ticks = self._x_axis.ticks(max(2, self.columns // _COLUMNS_PER_TICK))
        tick_labels = [RulerLabel(self._column_of(x), label) for x, label in ticks]
        self.lines.append(ruler(tick_labels, self._indent, self._width))
        if self._marks:
            mark_labels = [self._mark_label(mark) for mark in self._marks]
            self.lines.append(ruler(mark_labels, self._indent, self._width, centred=False))

    def _set_up(self) -> None:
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
            plotext.scatter([self._column_of(mark.x)] * self.rows, range(self.rows), marker="┊", color="red")

    def _column_of(self, x: float) -> int:
        return min(self.columns - 1, int(self._x_axis.position(x) * self.columns))

    def _mark_label(self, mark: Mark) -> RulerLabel:
        """An arrow under the mark, with the words on its right if they fit there, and else on its left."""
        column = self._column_of(mark.x)
        words = one_line(mark.label)
        to_the_right = f"▲ {words}"
        if column + len(to_the_right) <= self.columns:
            return RulerLabel(column, to_the_right)
        words = words[: max(0, column + self._indent - 1)]
        return RulerLabel(column - len(words) - 1, f"{words} ▲")
