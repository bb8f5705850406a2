"""The only use of plotext: a canvas for histograms and curves, with its axes and marks."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence

import plotext
from rich.text import Span, Text

from parsers.core.model.figures import Mark
from tui.charts.axes import Axis, RulerLabel, ruler
from tui.charts.drawing import style_of
from tui.text.escaping import one_line
from tui.text.styles import FAINT

USUAL_INDENT = 6  # the y labels and the axis beside them, unless a label is longer
_COLUMNS_PER_TICK = 12
_ROWS_PER_TICK = 3
_DOTTED = "⡀⠄⠂⠁"  # from the bottom of a cell to its top

_PLOTEXT = threading.Lock()  # it has one global figure


def canvas_rows(height: int, marks: Sequence[Mark] = (), has_legend: bool = False) -> int:
    """The rows that are left for the canvas, after the x axis, the marks' labels and a legend."""
    rows = height - 1
    if marks:
        rows -= 1
    if has_legend:
        rows -= 1
    return max(2, rows)


def y_labels(axis: Axis, rows: int) -> dict[int, str]:
    """Round values, each on the row that holds it, counted from the bottom."""
    labels: dict[int, str] = {}
    for value, label in axis.ticks(max(2, rows // _ROWS_PER_TICK)):
        labels.setdefault(axis.cell_of(value, rows), label)
    return labels


class Plot:
    """A canvas whose coordinates are cells. plotext gets only finite numbers and short labels, or it crashes."""

    def __init__(
        self, width: int, rows: int, y_labels: Mapping[int, str], x_axis: Axis, marks: Sequence[Mark] = ()
    ) -> None:
        self._width = width
        self._y_labels = y_labels
        self._x_axis = x_axis
        self._marks = [mark for mark in marks if x_axis.holds(mark.x)]
        self._indent = max([USUAL_INDENT, *(len(label) + 1 for label in y_labels.values())])
        self.columns = max(2, width - self._indent)
        self.rows = rows
        self._cells: dict[tuple[int, int], tuple[str, str]] = {}
        for mark in self._marks:
            self.vertical_line(x_axis.cell_of(mark.x, self.columns), "┊", style_of(mark))

    def put(self, column: int, row: int, glyph: str, style: str) -> None:
        """Replaces what is in the cell."""
        self._cells[column, row] = (glyph, style)

    def vertical_line(self, column: int, glyph: str, style: str) -> None:
        for row in range(self.rows):
            self.put(column, row, glyph, style)

    def threshold(self, mark: Mark, y_axis: Axis) -> None:
        """A line across the canvas, as exact as a curve's dots, with its label at the right end."""
        row, dot = divmod(y_axis.cell_of(mark.x, self.rows * len(_DOTTED)), len(_DOTTED))
        label = one_line(mark.label).encode("ascii", "replace").decode()  # so that each character takes one cell
        for column, glyph in enumerate(f" {label}".rjust(self.columns, _DOTTED[dot])[-self.columns :]):
            self.put(column, row, glyph, style_of(mark))

    def lines(self) -> list[Text]:
        lines = self._canvas()
        ticks = self._x_axis.ticks(max(2, self.columns // _COLUMNS_PER_TICK))
        tick_labels = [RulerLabel(self._x_axis.cell_of(x, self.columns), label, FAINT) for x, label in ticks]
        lines.append(ruler(tick_labels, self._indent, self._width))
        if self._marks:
            lines.append(ruler(self._mark_labels(), self._indent, self._width, centred=False))
        return lines

    def _canvas(self) -> list[Text]:
        with _PLOTEXT:
            self._set_up()
            if self._cells:
                columns, rows = zip(*self._cells, strict=True)
                plotext.scatter(columns, rows, marker=[glyph for glyph, _ in self._cells.values()])
            drawn = plotext.uncolorize(plotext.build()).split("\n")
        lines = [Text(line) for line in drawn[: self.rows]]
        for line in lines:
            line.stylize(FAINT, 0, self._indent)
        self._colour(lines)
        return lines

    def _colour(self, lines: list[Text]) -> None:
        """Gives each stretch of one style a single span."""
        spans_of_row: dict[int, list[Span]] = defaultdict(list)
        for (column, row), (_, style) in sorted(self._cells.items()):
            spans = spans_of_row[row]
            start = spans.pop().start if spans and spans[-1].style == style else self._indent + column
            spans.append(Span(start, self._indent + column + 1, style))
        for row, line in enumerate(reversed(lines)):
            line.spans += spans_of_row[row]

    def _set_up(self) -> None:
        plotext.clear_figure()
        plotext.limit_size(False, False)
        plotext.plot_size(self._indent + self.columns, self.rows)
        plotext.theme("clear")
        plotext.xaxes(False, False)
        plotext.yaxes(True, False)
        plotext.xticks([])
        labels = self._y_labels or {0: ""}
        plotext.yticks(list(labels), [text.rjust(self._indent - 1) for text in labels.values()])
        plotext.xlim(0, self.columns - 1)
        plotext.ylim(0, self.rows - 1)

    def _mark_labels(self) -> list[RulerLabel]:
        """An arrow under each mark, with the words on its right or, where another mark or the edge is, on its left."""
        columns = [self._x_axis.cell_of(mark.x, self.columns) for mark in self._marks]
        labels = []
        for mark, column in zip(self._marks, columns, strict=True):
            words = one_line(mark.label)
            style = "" if style_of(mark) == FAINT else style_of(mark)
            to_the_right = RulerLabel(column, f"↑ {words}", style)
            to_the_left = RulerLabel(column - len(words) - 1, f"{words} ↑", style)
            next_obstacle = min((other - 1 for other in columns if other > column), default=self.columns)
            is_blocked = column + len(to_the_right.text) > next_obstacle
            sides = [to_the_left, to_the_right] if is_blocked else [to_the_right, to_the_left]
            fitting = [side for side in sides if -self._indent <= side.column <= self.columns - len(side.text)]
            labels += fitting[:1] or [to_the_right._replace(text=to_the_right.text[: self.columns - column])]
        return labels
