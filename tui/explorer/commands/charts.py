"""Changing the chart. A key that does nothing to this one says so."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from parsers.core.model.figures import Bars, Histogram, LineChart, OverlaidHistograms, Panels, Timeline, Words
from parsers.core.model.registry import kind_named
from tui.charts import Controls
from tui.explorer.state.subjects import ViewSubject
from tui.explorer.widgets.split import ChartSize

if TYPE_CHECKING:
    from tui.explorer.screens.explorer import Explorer

# How far - and + go for each sort of figure.
_LEVEL_RANGES: dict[type, tuple[int, int]] = {
    Histogram: (-4, 3),
    OverlaidHistograms: (-4, 3),
    Panels: (-4, 9),
    LineChart: (0, 9),
}
_NEXT_SIZE = {ChartSize.USUAL: ChartSize.FULL, ChartSize.FULL: ChartSize.HIDDEN}


def next_size(screen: Explorer) -> None:
    screen.resize_chart(_NEXT_SIZE.get(screen.chart_size, ChartSize.USUAL))


def grid(screen: Explorer) -> None:
    subject = screen.place.subject
    if screen.chart_size is ChartSize.GRID:
        screen.resize_chart(ChartSize.USUAL)
    elif kind_named(subject.kind).grid and isinstance(subject, ViewSubject):
        screen.resize_chart(ChartSize.GRID)
    else:
        screen.tell("There is no grid of curves here.")


def next_chart(screen: Explorer, step: int) -> None:
    if screen.chart.figure is None:
        screen.tell("There is no chart here.")
        return
    screen.place.chart += step
    screen.place.controls = Controls()
    screen.chart.redraw()


def log_scale(screen: Explorer) -> None:
    if isinstance(screen.chart.figure, Timeline):
        screen.tell("A timeline has no log scale.")
    else:
        _adjust(screen, replace(screen.place.controls, log=screen.place.controls.log + 1, cursor=None))


def level(screen: Explorer, step: int) -> None:
    controls, figure = screen.place.controls, screen.chart.figure
    if isinstance(figure, Timeline):
        zoom(screen, step)
    elif type(figure) in _LEVEL_RANGES:
        lowest, highest = _LEVEL_RANGES[type(figure)]
        _adjust(screen, replace(controls, level=max(lowest, min(highest, controls.level + step))))
    else:
        screen.tell("This chart has no bins and no smoothing.")


def zoom(screen: Explorer, step: int) -> None:
    _adjust(screen, screen.place.controls.zoomed(step))


def pan(screen: Explorer, step: int) -> None:
    if screen.place.controls.zoom:
        _adjust(screen, screen.place.controls.panned(step))
    else:
        screen.tell("The whole chart is in view. z zooms in.")


def move_cursor(screen: Explorer, step: int) -> None:
    _adjust(screen, screen.place.controls.with_cursor_moved(step, screen.chart.drawn.stops))


def _adjust(screen: Explorer, controls: Controls) -> None:
    if screen.chart.figure is None or isinstance(screen.chart.figure, Words | Bars):
        screen.tell("This needs a chart with an axis. n goes to the next chart.")
    elif controls == screen.place.controls:
        screen.tell("It goes no further.")
    else:
        screen.place.controls = controls
        screen.chart.redraw()
