"""Horizontal bars, scrolled to keep the cursor's in view."""

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Bars
from tui.charts.axes import HUGE, brief
from tui.charts.controls import Controls
from tui.charts.drawing import FILLS, Drawing, colour_of, fill_of, legend, nothing
from tui.text.fitting import fitted

_CURSOR_AND_TOTAL_WIDTH = 12
_FLAG_ARROW = " ◂ "
_LEAST_SHARE_OF_A_CELL = 0.25  # a bar must reach further than this into a cell to fill it
_MOST_HIDDEN_FLAGS = 2  # named in the title, for bars that are scrolled out of view


def draw(figure: Bars, width: int, height: int, controls: Controls) -> Drawing:
    if not len(figure.labels) or not figure.parts:
        return nothing("No values.")
    values = np.column_stack([np.asarray(part, float) for part in figure.parts.values()])  # bars × parts
    has_value = np.isfinite(values).any(axis=1)
    values = np.nan_to_num(values, posinf=0, neginf=0).clip(-HUGE, HUGE)  # so that their sums are finite

    stacked = len(figure.parts) > 1
    shown = _bars_in_view(figure, height - 1 if stacked else height)
    flags = figure.flags or {}
    label_width = min(width // 3, max(len(figure.labels[bar]) for bar in shown))
    flag_width = max((len(_FLAG_ARROW + flag) for flag in flags.values()), default=0)
    longest_bar = max(1, width - label_width - _CURSOR_AND_TOTAL_WIDTH - flag_width)
    part_ends = _part_ends(values, longest_bar)

    lines = []
    for bar in shown:
        line = _label(figure, bar, label_width)
        for part, cells in enumerate(np.diff(part_ends[bar], prepend=0)):
            line.append(fill_of(part) * cells, colour_of(part))
        if has_value[bar]:
            line.append(f" {brief(values[bar].sum())}")
        if bar in flags:
            line.append(_FLAG_ARROW + flags[bar], "bold red")
        lines.append(line)
    if stacked:
        lines.append(legend(list(figure.parts), FILLS, width))
    return Drawing(lines, _notes(figure, shown))


def _bars_in_view(figure: Bars, height: int) -> range:
    """As many as fit, with the cursor's in the middle."""
    count = len(figure.labels)
    rows = min(count, height)
    centred = (figure.cursor or 0) - rows // 2
    first = int(np.clip(centred, 0, count - rows))
    return range(first, first + rows)


def _part_ends(values: Array, longest_bar: int) -> Array:
    """The cell at which each part of each bar ends."""
    ends = np.abs(values).cumsum(axis=1)
    cells: Array = np.ceil(ends / (ends.max() or 1) * longest_bar - _LEAST_SHARE_OF_A_CELL).astype(int)
    return cells


def _label(figure: Bars, bar: int, width: int) -> Text:
    has_cursor = bar == figure.cursor
    line = Text.assemble("▸" if has_cursor else " ", fitted(figure.labels[bar], width), " ")
    if has_cursor:
        line.stylize("bold")
    return line


def _notes(figure: Bars, shown: range) -> list[str]:
    notes = []
    if len(shown) < len(figure.labels):
        notes.append(f"{shown.start + 1}–{shown.stop} of {len(figure.labels):,}")
    flags = figure.flags or {}
    hidden_flags = [f"{flag}: {figure.labels[bar]}" for bar, flag in flags.items() if bar not in shown]
    return notes + hidden_flags[:_MOST_HIDDEN_FLAGS]
