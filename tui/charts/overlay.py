"""One chart of two runs, as one figure."""

from dataclasses import replace

from parsers.core.model.figures import Figure, Histogram, LineChart, OverlaidHistograms, Panels


def overlaid(before: Figure, after: Figure) -> Figure:
    if isinstance(before, Histogram) and isinstance(after, Histogram):
        return OverlaidHistograms(after.title, {"before": before, "after": after})
    if isinstance(before, LineChart) and isinstance(after, LineChart):
        sides = (("before", before), ("after", after))
        series = [
            replace(one, label=side if len(figure.series) == 1 else f"{side} {one.label}")
            for side, figure in sides
            for one in figure.series[:3]
        ]
        return replace(after, series=series)
    return Panels(after.title, [replace(before, title="before"), replace(after, title="after")])
