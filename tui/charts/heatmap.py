"""Heatmaps, shaded by glyph so that they need no colour. L shades by logarithm."""

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Heatmap
from tui.charts.canvas import Controls, Drawing, brief, fitted, nothing, ruler
from tui.text.escaping import one_line

_SHADES = "·░▒▓█"


def pooled(values: Array, size: int, axis: int, how: str) -> tuple[Array, Array]:
    """At most `size` cells along the axis, and where each begins. Unknown values do not count."""
    length = values.shape[axis]
    starts = np.unique(np.arange(min(size, length)) * length // min(size, length))
    if how == "max":
        return np.fmax.reduceat(values, starts, axis), starts
    known = np.add.reduceat(np.isfinite(values), starts, axis, dtype=int)
    return np.add.reduceat(np.nan_to_num(values), starts, axis) / np.where(known, known, np.nan), starts


def _hottest_rows(values: Array, starts: Array) -> Array:
    """A line that stands for many rows shows the one most above the rest: the straggler among a thousand ranks."""
    known = np.nan_to_num(values)
    heat = np.maximum(known - np.median(known, axis=0), 0).sum(axis=1)
    return np.array([span[np.argmax(heat[span])] for span in np.split(np.arange(len(values)), starts[1:])])


@np.errstate(all="ignore")
def draw(figure: Heatmap, width: int, height: int, controls: Controls) -> Drawing:
    values = np.asarray(figure.values, float)
    values = np.where(np.isfinite(values), values, np.nan)
    if np.isnan(values).all():
        return nothing("No values.")
    label_width = min(width // 4, max(map(len, figure.row_labels)))
    room = width - label_width - 2
    grid, named = pooled(values, max(1, height - 2), 0, figure.pool)
    if figure.pool == "max":
        named = _hottest_rows(values, named)
        grid = values[named]
    grid, column_starts = pooled(grid, room, 1, figure.pool)
    cell_width = min(8, room // grid.shape[1])

    low, high, log = np.nanmin(grid), np.nanmax(grid), bool(controls.log % 2)
    share = (grid - low) / ((high - low) or 1)
    share = np.log1p(share * 999) / np.log(1000) if log else share
    shades = np.where(np.isnan(grid), -1, np.minimum(share * len(_SHADES), len(_SHADES) - 1)).astype(int)

    lines = [
        Text.assemble(
            " ",
            fitted(figure.row_labels[row], label_width),
            " ",
            ("".join(f"{_SHADES} "[shade] * cell_width for shade in line), "cyan"),
        )
        for row, line in zip(named, shades, strict=True)
    ]
    labels = [(at * cell_width, one_line(figure.column_labels[start])[:12]) for at, start in enumerate(column_starts)]
    spaced = labels[:: -(-(max(len(label) for _, label in labels) + 3) // cell_width)]
    key = Text.assemble(" " * (label_width + 2), f"{brief(low)} ", (_SHADES, "cyan"), f" {brief(high)}", " log" * log)
    if len(grid) < len(values):
        what = "the hottest" if figure.pool == "max" else "means"
        key.append(f"  {len(grid)} lines for {len(values):,}: {what}", "dim")
    return Drawing([*lines, ruler(spaced, label_width + 2, width, centred=False), key])
