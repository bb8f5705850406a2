"""Heatmaps, shaded by glyph so that they need no colour. L shades by logarithm."""

import math

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Heatmap
from tui.charts.axes import RulerLabel, brief, ruler
from tui.charts.controls import Controls
from tui.charts.drawing import Drawing, nothing, zoom_notes
from tui.text.escaping import one_line
from tui.text.fitting import fitted
from tui.text.styles import ACCENT, FAINT

_SHADES = "·░▒▓█"
_GLYPHS = _SHADES + " "  # the last is for an unknown value
_LOG_RANGE = 1000  # logarithmic shades span three powers of ten
_WIDEST_CELL = 16
_TALLEST_CELL = 4
_LONGEST_COLUMN_LABEL = 12
_COLUMN_LABEL_GAP = 3


@np.errstate(all="ignore")
def draw(figure: Heatmap, width: int, height: int, controls: Controls) -> Drawing:
    values = np.asarray(figure.values, float)
    values = np.where(np.isfinite(values), values, np.nan)
    if np.isnan(values).all():
        return nothing("No values.")
    limits = limits_of(figure, values)
    in_view = columns_in_view(figure, controls)
    first = in_view.start
    values = values[:, in_view]
    label_width = min(width // 4, max(map(len, figure.row_labels)))
    indent = label_width + 2
    grid_width = width - indent
    grid_height = max(1, height - 2)  # above the column labels and the key

    grid, labelled_rows, column_starts = pooled_grid(values, grid_height, grid_width, figure.pool)
    cell_width = min(_WIDEST_CELL, grid_width // grid.shape[1])
    cell_height = min(_TALLEST_CELL, grid_height // len(grid))
    cursor = controls.cell_of_cursor(grid.shape[1])

    lines = []
    for row, shades in zip(labelled_rows, _shades(grid, limits, controls.log_y), strict=True):
        cells = Text("".join(_GLYPHS[shade] * cell_width for shade in shades), ACCENT)
        if cursor is not None:
            cells.stylize("bold default", cursor * cell_width, (cursor + 1) * cell_width)
        labels = [figure.row_labels[row], *[""] * (cell_height - 1)]
        lines += [Text.assemble(" ", fitted(label, label_width), " ", cells) for label in labels]
    lines.append(ruler(_column_labels(figure, first + column_starts, cell_width), indent, width, centred=False))
    if cursor is None:
        lines.append(_key(figure, len(grid), limits, indent, controls.log_y))
    else:
        bounds = first + np.append(column_starts, values.shape[1])
        lines.append(_read_out(figure, slice(bounds[cursor], bounds[cursor + 1])))
    return Drawing(lines, zoom_notes(controls), controls.stops_in(range(grid.shape[1]), grid.shape[1]))


def limits_of(figure: Heatmap, values: Array) -> tuple[float, float]:
    if figure.levels:
        return 0, len(figure.levels) - 1
    return figure.limits or (np.nanmin(values), np.nanmax(values))


def columns_in_view(figure: Heatmap, controls: Controls) -> slice:
    count = figure.values.shape[1]
    first = int(controls.pan * count)
    return slice(first, first + max(1, round(controls.visible_share * count)))


def _read_out(figure: Heatmap, columns: slice) -> Text:
    """The highest and the lowest cell of those that hold these columns, and their rows."""
    values = _pooled(np.asarray(figure.values[:, columns], float), np.array([0]), axis=1, how=figure.pool).ravel()
    labels = figure.column_labels[columns]
    place = labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}"
    line = Text(f" at {one_line(place)}:")
    if not np.isnan(values).all():
        for word, row in (("highest", np.nanargmax(values)), ("lowest", np.nanargmin(values))):
            value = figure.levels[int(values[row])] if figure.levels else brief(values[row], figure.unit)
            figure_text = (value, "bold")
            line += Text.assemble(f" {word} ", figure_text, f" in {one_line(figure.row_labels[int(row)])} ")
    return line


def pooled_grid(values: Array, most_rows: int, most_columns: int, how: str) -> tuple[Array, Array, Array]:
    """A grid of at most that size, and the rows and the columns of `values` whose labels it gets."""
    grid, labelled_rows = _fewer_rows(values, most_rows, how)
    column_starts = _group_starts(grid.shape[1], most_columns)
    return _pooled(grid, column_starts, axis=1, how=how), labelled_rows, column_starts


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


def intensities(grid: Array, limits: tuple[float, float], log: bool) -> Array:
    """Each cell's place between the limits, from 0 to 1."""
    low, high = limits
    shares: Array = np.nan_to_num((grid - low) / ((high - low) or 1)).clip(0, 1)
    if log:
        shares = np.log1p(shares * (_LOG_RANGE - 1)) / np.log(_LOG_RANGE)
    return shares


def _shades(grid: Array, limits: tuple[float, float], log: bool) -> Array:
    """Each cell's index into the glyphs."""
    shades = np.minimum(intensities(grid, limits, log) * len(_SHADES), len(_SHADES) - 1)
    return np.where(np.isnan(grid), -1, shades).astype(int)


def _column_labels(figure: Heatmap, starts: Array, cell_width: int) -> list[RulerLabel]:
    """The label of every n-th column, as closely as the longest allows."""
    texts = [one_line(figure.column_labels[start])[:_LONGEST_COLUMN_LABEL] for start in starts]
    labels = [RulerLabel(column * cell_width, text, FAINT) for column, text in enumerate(texts)]
    every = math.ceil((max(map(len, texts)) + _COLUMN_LABEL_GAP) / cell_width)
    return labels[::every]


def _key(figure: Heatmap, rows: int, limits: tuple[float, float], indent: int, log: bool) -> Text:
    low, high = (brief(limit, figure.unit) for limit in limits)
    key = Text.assemble(" " * indent, f"{low} ", (_SHADES, ACCENT), f" {high}")
    if figure.levels:
        shades = _shades(np.arange(len(figure.levels)), limits, log)
        named = (
            Text.assemble((_GLYPHS[shade], ACCENT), f" {name}")
            for shade, name in zip(shades, figure.levels, strict=True)
        )
        key = Text(" " * indent) + Text("  ").join(named)
    elif log:
        key.append(" log")
    if rows < len(figure.values):
        what = "the hottest" if figure.pool == "max" else "means"
        key.append(f"  {rows} lines for {len(figure.values):,}: {what}", FAINT)
    return key
