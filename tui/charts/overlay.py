"""One chart of two runs, as one figure."""

from dataclasses import replace

from parsers.core.model.figures import Figure, Histogram, LineChart, OverlaidHistograms, Panels, Series
from tui.charts.drawing import POINTS

_MOST_SERIES_OF_A_RUN = len(POINTS) // 2


def overlaid(before: Figure, after: Figure) -> Figure:
    """Histograms and curves share their axes. Other figures stand side by side."""
    if isinstance(before, Histogram) and isinstance(after, Histogram):
        return OverlaidHistograms(after.title, {"before": before, "after": after})
    if isinstance(before, LineChart) and isinstance(after, LineChart):
        return replace(after, series=_labelled(before, "before") + _labelled(after, "after"))
    return Panels(after.title, [replace(before, title="before"), replace(after, title="after")])


def _labelled(figure: LineChart, side: str) -> list[Series]:
    if len(figure.series) == 1:
        return [replace(figure.series[0], label=side)]
    return [replace(series, label=f"{side} {series.label}") for series in figure.series[:_MOST_SERIES_OF_A_RUN]]
