"""The charts that follow the cursor."""

from dataclasses import replace
from itertools import islice

from parsers.core.model.figures import Figure, Note, Words
from tui.charts import Controls, draw
from tui.charts.panes import Arrangement, arranged
from tui.explorer.state.background import LatestTask
from tui.explorer.state.figures import FigureRequest
from tui.explorer.state.navigation import Place
from tui.explorer.widgets.lines import TextLines
from tui.text.escaping import explained


class ChartPane(TextLines):
    def __init__(self, in_colour: bool) -> None:
        super().__init__()
        self.has_frame = False
        self.drawn = Arrangement([], [])
        self.drawing = LatestTask(self.call_later, one_at_a_time=True)
        self.in_colour = in_colour
        self._place: Place | None = None
        self._request: FigureRequest | None = None

    @property
    def figure(self) -> Figure | None:
        """The one that the keys act on."""
        return self.drawn.figures[self.drawn.controlled] if self.drawn.figures else None

    def follow(self, place: Place, request: FigureRequest | None) -> None:
        self._place = place
        self._request = request
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_unmount(self) -> None:
        self.drawing.cancel()

    def redraw(self) -> None:
        place, request = self._place, self._request
        width, height = self.size
        if place is None or request is None or not self.display or not height:
            self.drawing.cancel()
            self._show(Arrangement([], []))
            return
        wanted, has_frame = place.chart, self.has_frame
        controls = replace(place.controls, in_colour=self.in_colour)

        def work() -> tuple[int, Arrangement]:
            number, figures = request.starting_at(wanted)
            shown = list(islice(figures, 1)) if request.focus.large else figures
            return number, arranged(shown, width, height, controls, has_frame)

        def done(result: tuple[int, Arrangement]) -> None:
            place.chart, arrangement = result
            self._show(arrangement)

        def failed(error: Exception) -> None:
            note: Words = Note("No chart", explained(error))
            self._show(Arrangement(draw(note, width, height, Controls()), [note]))

        self.drawing.run(work, done, failed)

    def _show(self, arrangement: Arrangement) -> None:
        self.drawn = arrangement
        self.set_lines(*arrangement.lines)
