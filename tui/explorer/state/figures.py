"""The figures that go with the cursor's row."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from parsers.core.model.figures import MOST_SERIES, Figure, Histogram, LineChart, Note
from parsers.core.model.views import Focus, View
from parsers.core.tables.charts import figures_of, row_labels
from parsers.core.tables.overlay import difference, overlaid
from parsers.core.tables.table import Table
from tui.text.cells import cell_text, heading


@dataclass(frozen=True)
class FigureRequest:
    """It holds copies of what the next key may change, since the work runs in a thread."""

    view: View
    focus: Focus
    whole: Table
    marks: Collection[int]  # positions in the whole view
    as_grid: bool

    def starting_at(self, number: int) -> tuple[int, Iterator[Figure]]:
        """All figures, beginning with the n-th and going round, and what n comes to."""
        figures = self._figures()
        earlier = list(islice(figures, number + 1 if number >= 0 else None))
        number %= len(earlier)
        return number, chain(earlier[number:], figures, earlier[:number])

    def _figures(self) -> Iterator[Figure]:
        grid = self.focus.data.kind.grid
        if self.as_grid and grid:
            yield grid(self.focus) or Note("No curves", "This run has no metric that changes.")
            return
        figures = chain(self._of_marked_rows(), figures_of(self.view, self.focus))
        yield next(figures, None) or self._row_in_full()
        yield from figures

    def _of_marked_rows(self) -> Iterator[Figure]:
        """Their first charts in one. A single marked row is set against the cursor's."""
        positions = [position for position in self.marks if position < len(self.whole)][:MOST_SERIES]
        if len(positions) == 1:
            positions = list(dict.fromkeys([*positions, int(self.focus.rows.index[self.focus.position])]))
        if len(positions) < 2 or not self.view.charts:
            return
        labels = row_labels(self.whole.frame.iloc[positions], self.whole.columns)
        by_label: dict[str, Figure] = {}
        for position, label in zip(positions, labels, strict=True):
            alone = replace(
                self.focus, rows=self.whole.frame.iloc[[position]], position=0, row=self.whole.row(position)
            )
            if isinstance(figure := self.view.charts[0](replace(alone, large=False)), LineChart | Histogram):
                by_label[label] = figure
        if len(by_label) > 1:
            together = overlaid(by_label)
            yield together
            are_alike = len({figure.title for figure in by_label.values()}) == 1
            if are_alike and isinstance(together, LineChart) and (between := difference(together)):
                yield between

    def _row_in_full(self) -> Figure:
        texts = {column: cell_text(self.focus.row[column.name], column) for column in self.focus.columns}
        return Note("this row", "\n".join(f"{heading(column)}: {text}" for column, text in texts.items() if text))
