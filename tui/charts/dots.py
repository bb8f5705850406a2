"""Turns curves into the dots of cells. A cell has one colour, so this also decides which curve gets a shared one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from tui.charts.curves import Curve, Curves, extremes

_BRAILLE_BLANK = 0x2800
_BRAILLE_BITS = np.array([[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]])  # across, then from the bottom


class Resolution(NamedTuple):
    """The dots of one cell."""

    across: int
    down: int


BRAILLE = Resolution(2, 4)
WHOLE_CELLS = Resolution(1, 1)


class Cell(NamedTuple):
    column: int
    row: int  # from the bottom
    curve: int
    braille: str


@np.errstate(all="ignore")
def dots_of(curve: Curve, chart: Curves, width: int, height: int, joined: bool) -> Array:
    """Which of width × height dots the curve touches. All curves go through this one rounding."""
    dots = np.zeros((width, height), bool)
    for stretch in curve.stretches:
        xs = np.nan_to_num(chart.x_axis.position(stretch.x)).clip(0, 1) * width
        ys = np.nan_to_num(chart.y_axis.position(stretch.y)).clip(0, 1) * height
        columns = np.minimum(xs, width - 1).astype(int)
        if not joined:
            dots[columns, np.minimum(ys, height - 1).astype(int)] = True
            continue
        kept = extremes(columns, ys)
        lowest, highest = _reach(xs[kept], ys[kept], columns[kept], width)
        rows = np.arange(height)
        lowest_rows = np.floor(np.minimum(lowest, height - 1))
        dots |= (rows >= lowest_rows[:, None]) & (rows <= highest[:, None])
    return dots


def _reach(xs: Array, ys: Array, columns: Array, width: int) -> tuple[Array, Array]:
    """How low and how high a line gets in each column: at its points, and where it crosses the column's edges."""
    edges = np.arange(columns[0] + 1, columns[-1] + 1)
    crossings = np.interp(edges, xs, ys)
    all_columns = np.concatenate([columns, edges - 1, edges])
    all_ys = np.concatenate([ys, crossings, crossings])
    lowest, highest = np.full(width, np.inf), np.full(width, -np.inf)
    np.minimum.at(lowest, all_columns, all_ys)
    np.maximum.at(highest, all_columns, all_ys)
    return lowest, highest


def cells_of(dots: Sequence[Array], resolution: Resolution) -> Iterator[Cell]:
    """Each cell that a curve touches, with the dots of just one of those that do."""
    bits = [_bits(each, resolution) for each in dots]
    touching = defaultdict(list)
    for curve, of_curve in enumerate(bits):
        for column, row in np.argwhere(of_curve).tolist():
            touching[column, row].append(curve)
    middles = [_middle_rows(of_curve > 0) for of_curve in bits]

    for (column, row), curves in touching.items():
        # A shared cell goes to the curve whose middle is nearest, which keeps the upper one above. Curves that have
        # no other cell in the column are as near as can be, and take turns, so that none of them vanishes.
        distances = [abs(middles[curve][column] - row) for curve in curves]
        nearest = [curve for curve, distance in zip(curves, distances, strict=True) if distance == min(distances)]
        curve = nearest[column % len(nearest)]
        yield Cell(column, row, curve, chr(_BRAILLE_BLANK + bits[curve][column, row]))


def _middle_rows(cells: Array) -> Array:
    middles: Array = cells @ np.arange(cells.shape[1]) / np.maximum(1, cells.sum(axis=1))
    return middles


def coinciding_share(first: Array, second: Array, resolution: Resolution) -> float:
    """In what share of the columns that both curves have they touch the same cell."""
    one, other = _bits(first, resolution) > 0, _bits(second, resolution) > 0
    with_both = one.any(axis=1) & other.any(axis=1)
    return float((one & other).any(axis=1).sum() / max(1, with_both.sum()))


def _bits(dots: Array, resolution: Resolution) -> Array:
    width, height = dots.shape
    by_cell = dots.reshape(width // resolution.across, resolution.across, height // resolution.down, resolution.down)
    weights = _BRAILLE_BITS[: resolution.across, None, : resolution.down]
    bits: Array = (by_cell * weights).sum(axis=(1, 3))
    return bits
