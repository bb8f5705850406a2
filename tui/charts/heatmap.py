"""Heatmaps, shaded by glyph so that they need no colour. L shades by logarithm."""

import math

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Heatmap
from tui.charts.axes import RulerLabel, brief, ruler
from tui.charts.controls import Controls
from tui.charts.drawing import Drawing, nothing
from tui.text.escaping import one_line
from tui.text.fitting import fitted

_SHADES = "·░▒▓█"
_GLYPHS = _SHADES + " "  # the last is for an unknown value
_LOG_RANGE = 1000  # logarithmic shades span three powers of ten
_WIDEST_CELL = 8
_LONGEST_COLUMN_LABEL = 12
_COLUMN_LABEL_GAP = 3


@np.errstate(all="ignore")
def draw(figure: Heatmap, width: int, height: int, controls: Controls) -> Drawing:
    values = np.asarray(figure.values, float)
    values = np.where(np.isfinite(values), values, np.nan)
    if np.isnan(values).all():
        return nothing("No values.")
    label_width = min(width // 4, max(map(len, figure.row_labels)))
    indent = label_width + 2
    grid_width = width - indent
    grid_height = max(1, height - 2)  # above the column labels and the key

    grid, labelled_rows = _fewer_rows(values, grid_height, figure.pool)
    column_starts = _group_starts(grid.shape[1], grid_width)
    grid = _pooled(grid, column_starts, axis=1, how=figure.pool)
    cell_width = min(_WIDEST_CELL, grid_width // grid.shape[1])

    lines = []
    for row, shades in zip(labelled_rows, _shades(grid, controls.log_y), strict=True):
        cells = "".join(_GLYPHS[shade] * cell_width for shade in shades)
        lines.append(Text.assemble(" ", fitted(figure.row_labels[row], label_width), " ", (cells, "cyan")))
    lines.append(ruler(_column_labels(figure, column_starts, cell_width), indent, width, centred=False))
    lines.append(_key(figure, grid, indent, controls.log_y))
    return Drawing(lines)


def _fewer_rows(values: Array, most: int, how: str) -> tuple[Array, Array]:
    """At most so many rows, and for each the row of `values` whose label it gets."""
    starts = _group_starts(len(values), most)
    if how == "max":
        hottest = _hottest_rows(values, starts)
        return values[hottest], hottest
    return _pooled(values, starts, axis=0, how=how), starts


def _group_starts(length: int, most: int) -> Array:
    """Where each group begins, when a length is cut into at most so many groups of about one size."""
    groups = min(most, length)
    return np.unique(np.arange(groups) * length // groups)


def _pooled(values: Array, starts: Array, axis: int, how: str) -> Array:
    """Each group's maximum or mean along the axis. Unknown values do not count."""
    if how == "max":
        return np.fmax.reduceat(values, starts, axis)
    known = np.add.reduceat(np.isfinite(values), starts, axis, dtype=int)
    sums = np.add.reduceat(np.nan_to_num(values), starts, axis)
    means: Array = sums / np.where(known, known, np.nan)
    return means


def _hottest_rows(values: Array, starts: Array) -> Array:
    """In each group of rows, the one that lies most above the rest: the straggler among a thousand ranks."""
    known = np.nan_to_num(values)
    heat = np.maximum(known - np.median(known, axis=0), 0).sum(axis=1)
    groups = np.split(np.arange(len(values)), starts[1:])
    return np.array([rows[np.argmax(heat[rows])] for rows in groups])


def _shades(grid: Array, log: bool) -> Array:
    """Each cell's index into the glyphs."""
    low, high = np.nanmin(grid), np.nanmax(grid)
    share = (grid - low) / ((high - low) or 1)
    if log:
        share = np.log1p(share * (_LOG_RANGE - 1)) / np.log(_LOG_RANGE)
    shades = np.minimum(share * len(_SHADES), len(_SHADES) - 1)
    return np.where(np.isnan(grid), -1, shades).astype(int)


def _column_labels(figure: Heatmap, starts: Array, cell_width: int) -> list[RulerLabel]:
    """The label of every n-th column, as closely as the longest allows."""
    texts = [one_line(figure.column_labels[start])[:_LONGEST_COLUMN_LABEL] for start in starts]
    labels = [RulerLabel(column * cell_width, text) for column, text in enumerate(texts)]
    every = math.ceil((max(map(len, texts)) + _COLUMN_LABEL_GAP) / cell_width)
    return labels[::every]


def _key(figure: Heatmap, grid: Array, indent: int, log: bool) -> Text:
    low, high = brief(np.nanmin(grid)), brief(np.nanmax(grid))
    key = Text.assemble(" " * indent, f"{low} ", (_SHADES, "cyan"), f" {high}")
    if log:
        key.append(" log")
    if len(grid) < len(figure.values):
        what = "the hottest" if figure.pool == "max" else "means"
        key.append(f"  {len(grid)} lines for {len(figure.values):,}: {what}", "dim")
    return key
