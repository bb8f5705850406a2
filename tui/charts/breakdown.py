"""A whole in its parts, on one line."""

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Breakdown
from parsers.core.quantities import quantity
from tui.charts.drawing import fill_of
from tui.text.styles import series_colour

_LEAST_NAMED = 0.005  # of the whole
_NARROWEST_BAR = 8
_WIDEST_BAR = 80


def breakdown_line(figure: Breakdown, width: int) -> Text:
    """The bar takes the room that the words leave."""
    head = Text.assemble(f" {figure.title} ", (quantity(figure.total, figure.unit), "bold"), " ")
    key = Text()
    for number, part in enumerate(figure.parts):
        if figure.share(part) >= _LEAST_NAMED:
            glyph = (fill_of(number), series_colour(number))
            key += Text.assemble(" ", glyph, f" {part} ", (f"{figure.share(part):.0%}", "bold"), " ")
    room = min(_WIDEST_BAR, width - head.cell_len - key.cell_len - 2)
    line = Text.assemble(head, _bar(figure, room) if room >= _NARROWEST_BAR else "", key)
    line.truncate(width, overflow="ellipsis")
    return line


def _bar(figure: Breakdown, width: int) -> Text:
    shares = np.array([figure.share(part) for part in figure.parts])
    shares[shares < _LEAST_NAMED] = 0
    ends = np.rint(shares.cumsum() / shares.sum() * width).astype(int)
    pieces = [
        (fill_of(number) * cells, series_colour(number))
        for number, cells in enumerate(np.diff(ends, prepend=0).tolist())
    ]
    return Text.assemble(" ", *pieces, " ")
