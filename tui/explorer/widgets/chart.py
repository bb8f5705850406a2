"""The chart that follows the cursor."""

from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from parsers.core.model.figures import Figure, Histogram, LineChart, Note, OverlaidHistograms, Panels, Timeline
from parsers.core.model.views import Focus
from parsers.core.tables.charts import charts_of
from tui.charts import Controls, draw
from tui.charts.timeline import visible_share
from tui.explorer.state.background import LatestTask
from tui.explorer.state.navigation import Place
from tui.explorer.widgets.lines import TextLines
from tui.text.escaping import explained

# How far + and - go for each kind of figure.
_LEVELS: dict[type, tuple[int, int]] = {
    Histogram: (-4, 3),
    OverlaidHistograms: (-4, 3),
    Panels: (-4, 3),
    LineChart: (0, 9),
    Timeline: (0, 20),
}


class ChartPane(TextLines):
    """It never has the focus, so the screen binds these keys for it."""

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
        self._subject: tuple[Place, Focus] | None = None
        self._direction = 1

    def follow(self, place: Place, focus: Focus | None) -> None:
        self._subject = (place, focus) if focus else None
        self._redraw()

    def adjust(self, control: str, step: int) -> None:
        if self._subject is None:
            return
        place = self._subject[0]
        controls = place.controls
        share = visible_share(controls.level)
        match control:
            case "next":
                place.chart, place.controls, self._direction = place.chart + step, Controls(), step
            case "log":
                place.controls = replace(controls, log=controls.log + step)
            case "level":
                lowest, highest = _LEVELS.get(type(self.figure), (0, 0))
                level = max(lowest, min(highest, controls.level + step))
                centred = controls.pan + (share - visible_share(level)) / 2
                place.controls = replace(controls, level=level, pan=max(0, min(centred, 1 - visible_share(level))))
            case "pan":
                place.controls = replace(controls, pan=max(0, min(controls.pan + step * share / 4, 1 - share)))
        self._redraw()

    def on_resize(self) -> None:
        self._redraw()

    def on_unmount(self) -> None:
        self.drawing.cancel()

    def _redraw(self) -> None:
        width, height = self.size
        if self._subject is None or not self.display or not height:
            self.drawing.cancel()
            self.set_lines()
            return
        place, focus = self._subject
        charts, wanted, controls, step = charts_of(place.subject.view), place.chart, place.controls, self._direction
        self._direction = 1

        def work() -> tuple[int, Figure, list[Text]]:
            # A chart may not apply to this row; the last one always does.
            tried = ((wanted + step * offset) % len(charts) for offset in range(len(charts)))
            number, figure = next((number, figure) for number in tried if (figure := charts[number](focus)))
            corner = f"n {number + 1}/{len(charts)}" if len(charts) > 1 and not isinstance(figure, Note) else ""
            return number, figure, draw(figure, width, height, controls, corner)

        def done(result: tuple[int, Figure, list[Text]]) -> None:
            number, self.figure, lines = result
            place.chart = number if place.chart else 0
            self.set_lines(*lines)

        def failed(error: Exception) -> None:
            self.figure = Note("No chart", explained(error))
            self.set_lines(*draw(self.figure, width, height, controls))

        self.drawing.run(work, done, failed)
