"""Horizontal bars, scrolled to keep the cursor's in view."""

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Bars
from tui.charts.canvas import COLOURS, FILLS, Controls, Drawing, brief, fitted, legend, nothing


def draw(figure: Bars, width: int, height: int, controls: Controls) -> Drawing:
    count, stacked = len(figure.labels), len(figure.parts) > 1
    if not count or not figure.parts:
        return nothing("No values.")
    values = np.column_stack([np.asarray(part, float) for part in figure.parts.values()])
    known = np.isfinite(values).any(axis=1)
    values = np.nan_to_num(values, posinf=0, neginf=0).clip(-1e300, 1e300)  # so that their sums are finite
    ends = np.abs(values).cumsum(axis=1)

    rows = min(count, height - stacked)
    first = int(np.clip((figure.cursor or 0) - rows // 2, 0, count - rows))
    shown = range(first, first + rows)
    flags = figure.flags or {}
    label_width = min(width // 3, max(len(figure.labels[bar]) for bar in shown))
    room = max(1, width - label_width - 12 - max((len(flag) + 3 for flag in flags.values()), default=0))
    edges = np.ceil(ends / (ends.max() or 1) * room - 0.25).astype(int)

    lines = []
    for bar in shown:
        here = bar == figure.cursor
        line = Text.assemble("▸" if here else " ", fitted(figure.labels[bar], label_width), " ")
        line.stylize("bold" if here else "")
        for part, cells in enumerate(np.diff(edges[bar], prepend=0)):
            line.append(FILLS[part % len(FILLS)] * cells, COLOURS[part % len(COLOURS)])
        line.append(f" {brief(values[bar].sum())}" if known[bar] else "")
        line.append(f" ◂ {flags[bar]}" if bar in flags else "", "bold red")
        lines.append(line)
    key = [legend(list(figure.parts), FILLS, width)] if stacked else []
    notes = [f"{first + 1}–{first + rows} of {count:,}"] * (rows < count)
    notes += [f"{flag}: {figure.labels[bar]}" for bar, flag in flags.items() if bar not in shown][:2]
    return Drawing([*lines, *key], " · ".join(notes))
