"""The chart that follows the cursor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from parsers.core.model.figures import Figure, Histogram, LineChart, Note, OverlaidHistograms, Panels, Timeline
from parsers.core.model.views import Chart, Focus
from parsers.core.tables.charts import charts_of
from tui.charts import Controls, draw
from tui.explorer.state.background import LatestTask
from tui.explorer.state.navigation import Place
from tui.explorer.widgets.lines import TextLines
from tui.text.escaping import explained

# How far - and + go for each sort of figure.
_LEVEL_RANGES: dict[type, tuple[int, int]] = {
    Histogram: (-4, 3),
    OverlaidHistograms: (-4, 3),
    Panels: (-4, 3),
    LineChart: (0, 9),
    Timeline: (0, 20),
}


@dataclass(frozen=True)
class _DrawnChart:
    number: int  # among the view's charts
    figure: Figure
    lines: list[Text]


class ChartPane(TextLines):
    # The pane never has the focus, so the screen binds these keys for it.
    KEYS: ClassVar[list[BindingType]] = [
        Binding("n", "chart('next', 1)", "next chart of this view"),
        Binding("N", "chart('next', -1)", "previous chart"),
        Binding("L", "chart('log', 1)", "log scale: counts, values, both"),
        Binding("plus,equals_sign", "chart('level', 1)", "more bins or smoothing; zoom in", key_display="+"),
        Binding("minus", "chart('level', -1)", "fewer bins, less smoothing; zoom out", key_display="-"),
        Binding("less_than_sign,comma", "chart('pan', -1)", "pan the timeline left", key_display="<"),
        Binding("greater_than_sign,full_stop", "chart('pan', 1)", "pan the timeline right", key_display=">"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.figure: Figure | None = None
        self.drawing = LatestTask(self.call_later, one_at_a_time=True)
        self._place: Place | None = None
        self._cursor: Focus | None = None
        self._search_step = 1  # -1 after N: the way to look for a chart that applies to the row

    def follow(self, place: Place, focus: Focus | None) -> None:
        self._place = place
        self._cursor = focus
        self._redraw()

    def adjust(self, control: str, step: int) -> None:
        place = self._place
        if place is None or self._cursor is None:
            return
        controls = place.controls
        match control:
            case "next":
                place.chart += step
                place.controls = Controls()
                self._search_step = step
            case "log":
                place.controls = replace(controls, log=controls.log + step)
            case "level":
                lowest, highest = _LEVEL_RANGES.get(type(self.figure), (0, 0))
                place.controls = controls.at_level(max(lowest, min(highest, controls.level + step)))
            case "pan":
                place.controls = controls.panned(step)
        self._redraw()

    def on_resize(self) -> None:
        self._redraw()

    def on_unmount(self) -> None:
        self.drawing.cancel()

    def _redraw(self) -> None:
        place, focus = self._place, self._cursor
        width, height = self.size
        if place is None or focus is None or not self.display or not height:
            self.drawing.cancel()
            self.set_lines()
            return
        # The work runs in a thread, so it takes copies of what the next key may change.
        charts = charts_of(place.subject.view)
        wanted, controls = place.chart, place.controls
        step = self._search_step
        self._search_step = 1

        def work() -> _DrawnChart:
            number, figure = _first_that_applies(charts, focus, wanted, step)
            numbered = len(charts) > 1 and not isinstance(figure, Note)
            corner = f"n {number + 1}/{len(charts)}" if numbered else ""
            return _DrawnChart(number, figure, draw(figure, width, height, controls, corner))

        def done(drawn: _DrawnChart) -> None:
            self.figure = drawn.figure
            if place.chart:  # the first chart is tried again for each row, even if it did not apply to this one
                place.chart = drawn.number
            self.set_lines(*drawn.lines)

        def failed(error: Exception) -> None:
            self.figure = Note("No chart", explained(error))
            self.set_lines(*draw(self.figure, width, height, controls))

        self.drawing.run(work, done, failed)


def _first_that_applies(charts: Sequence[Chart], focus: Focus, start: int, step: int) -> tuple[int, Figure]:
    """The number and figure of the first chart, going round from `start`, that has something for this row."""
    for offset in range(len(charts)):
        number = (start + step * offset) % len(charts)
        if figure := charts[number](focus):
            return number, figure
    raise AssertionError("a view's last chart applies to every row")
