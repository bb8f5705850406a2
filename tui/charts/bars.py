"""Horizontal bars, scrolled to keep the cursor's in view."""

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Bars
from parsers.core.quantities import quantity
from tui.charts.axes import HUGE
from tui.charts.controls import Controls
from tui.charts.drawing import FILLS, Drawing, legend, nothing, style_of
from tui.text.fitting import fitted
from tui.text.styles import ACCENT, FAINT, GOOD, WARNING, series_colour

_MARGINS = 3
_SOLID = "▇"  # which leaves a gap to the next bar
_FLAG_ARROW = " ◂ "
_LEAST_SHARE_OF_A_CELL = 0.25  # a bar must reach further than this into a cell to fill it
_MOST_HIDDEN_FLAGS = 2  # named in the title, for bars that are scrolled out of view


def natural_height(figure: Bars) -> int:
    return len(figure.labels) + _has_legend(figure)


def _has_legend(figure: Bars) -> bool:
    return len(figure.parts) > 1 or figure.threshold is not None


def draw(figure: Bars, width: int, height: int, controls: Controls) -> Drawing:
    if not len(figure.labels) or not figure.parts:
        return nothing("No values.")
    values = np.column_stack([np.asarray(part, float) for part in figure.parts.values()])  # bars × parts
    has_value = np.isfinite(values).any(axis=1)
    values = np.nan_to_num(values, posinf=0, neginf=0).clip(-HUGE, HUGE)  # so that their sums are finite

    shown = _bars_in_view(figure, max(1, height - _has_legend(figure)))
    flags = figure.flags or {}
    totals = {bar: f" {quantity(values[bar].sum(), figure.unit)}" for bar in shown if has_value[bar]}
    label_width = min(width * 2 // 5, max(len(figure.labels[bar]) for bar in shown))
    flag_width = max((len(_FLAG_ARROW + flag) for flag in flags.values()), default=0)
    room = max(1, width - label_width - _MARGINS - max(map(len, totals.values()), default=0) - flag_width)
    threshold = figure.threshold.x if figure.threshold else 0
    longest = max(np.abs(values).sum(axis=1).max(), threshold) or 1

    fills = _SOLID if controls.in_colour else FILLS
    lines = []
    for bar in shown:
        line = _bar(values[bar] / longest, room, fills)
        line.append(totals.get(bar, ""))
        if bar in flags:
            line.append(_FLAG_ARROW + flags[bar], WARNING if figure.flags_warn else GOOD)
        if figure.threshold:
            line = _crossed(line, int(threshold / longest * room), style_of(figure.threshold))
        lines.append(_label(figure, bar, label_width) + line)
    if figure.threshold:
        words = f"↑ {figure.threshold.label} {quantity(threshold, figure.unit)}"
        column = label_width + 2 + int(threshold / longest * room)
        if column + len(words) > width:
            words = f"{words.removeprefix('↑ ')} ↑"
            column -= len(words) - 1
        lines.append(Text.assemble(" " * column, (words, style_of(figure.threshold))))
    elif _has_legend(figure):
        lines.append(legend(list(figure.parts), fills, width))
    return Drawing(lines, _notes(figure, shown))


def _bar(shares: Array, room: int, fills: str) -> Text:
    """One part is drawn faintly if it is negative, and as a sliver if it is tiny. Several are stacked."""
    if len(shares) == 1:
        if shares[0] < 0:
            return Text.assemble(("░" * max(1, round(-shares[0] * room)), FAINT))
        sliver = "▏" if shares[0] else ""
        return Text.assemble((_SOLID * round(shares[0] * room) or sliver, ACCENT))
    ends = np.ceil(np.abs(shares).cumsum() * room - _LEAST_SHARE_OF_A_CELL).astype(int)
    cells = np.diff(ends, prepend=0)
    return Text.assemble(*((fills[part % len(fills)] * count, series_colour(part)) for part, count in enumerate(cells)))


def _crossed(line: Text, column: int, style: str) -> Text:
    """The line with a threshold's stroke in one column, unless a figure or a word is there."""
    line.pad_right(max(0, column + 1 - len(line)))
    if line.plain[column] != _SOLID and line.plain[column:].strip():
        return line
    return Text.assemble(line[:column], ("┊", style), line[column + 1 :])


def _bars_in_view(figure: Bars, height: int) -> range:
    """As many as fit, with the cursor's in the middle."""
    count = len(figure.labels)
    rows = min(count, height)
    centred = (figure.cursor or 0) - rows // 2
    first = int(np.clip(centred, 0, count - rows))
    return range(first, first + rows)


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
