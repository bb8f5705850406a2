"""One chart of two runs, as one figure."""

from dataclasses import replace

from parsers.core.model.figures import Figure, Histogram, Histograms, Lines, Panels


def overlaid(before: Figure, after: Figure) -> Figure:
    if isinstance(before, Histogram) and isinstance(after, Histogram):
        return Histograms(after.title, {"before": before, "after": after})
    if isinstance(before, Lines) and isinstance(after, Lines):
        sides = (("before", before), ("after", after))
        series = [
            replace(one, label=side if len(figure.series) == 1 else f"{side} {one.label}")
            for side, figure in sides
            for one in figure.series[:3]
        ]
        return replace(after, series=series)
    return Panels(after.title, [replace(before, title="before"), replace(after, title="after")])
