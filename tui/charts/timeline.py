"""A lane for each stream. + and - zoom; < and > pan."""

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Lane, Timeline
from tui.charts.canvas import COLOURS, FILLS, Axis, Controls, Drawing, brief, fitted, legend, nothing, ruler


def visible_share(level: int) -> float:
    return 0.5 ** max(0, level)


def _time_until(moments: Array, edges: Array) -> Array:
    """For each edge, the sum of how long before it each moment lies."""
    moments = np.sort(moments)
    passed = np.searchsorted(moments, edges)
    result: Array = passed * edges - np.append(0, moments.cumsum())[passed]
    return result


def coverage(lane: Lane, classes: int, edges: Array) -> Array:
    """For each class and cell, the share of the cell's time that it takes."""
    starts, ends = np.asarray(lane.starts, float) - edges[0], np.asarray(lane.ends, float) - edges[0]
    edges = edges - edges[0]
    visible = (ends >= 0) & (starts <= edges[-1])
    chosen = [visible & (np.asarray(lane.classes) == number) for number in range(classes)]
    busy = [np.diff(_time_until(starts[mask], edges) - _time_until(ends[mask], edges)) for mask in chosen]
    result: Array = np.array(busy) / edges[1]
    return result


def draw(figure: Timeline, width: int, height: int, controls: Controls) -> Drawing:
    lanes = [lane for lane in figure.lanes if np.isfinite(np.asarray(lane.starts, float)).any()]
    if not lanes:
        return nothing("No events.")
    whole = Axis.around(min(np.nanmin(lane.starts) for lane in lanes), max(np.nanmax(lane.ends) for lane in lanes))
    share = visible_share(controls.level)
    start = min(controls.pan, 1 - share)
    axis = Axis(whole.value(start), whole.value(start + share))
    label_width = min(width // 5, max(len(lane.label) for lane in lanes))
    columns = width - label_width - 3
    edges = np.linspace(axis.low, axis.high, columns + 1)

    shown = lanes[: max(1, height - 2)]
    lines = []
    for lane in shown:
        covered = coverage(lane, len(figure.classes), edges)
        line = Text.assemble(" ", fitted(lane.label, label_width), (" │", "dim"))
        for main, busy in zip(covered.argmax(axis=0), covered.sum(axis=0), strict=True):
            glyph = FILLS[main % len(FILLS)] if busy >= 0.5 else "·" if busy > 1e-6 else " "
            line.append(glyph, COLOURS[main % len(COLOURS)])
        lines.append(line)
    ticks = [(int(axis.place(x) * columns), label) for x, label in axis.ticks(max(2, columns // 12))]
    key = legend(figure.classes, FILLS, width) + Text(" · mostly idle   + - zoom  < > pan", "dim")
    notes = [f"{brief(axis.high - axis.low)} {figure.unit}", f"zoom ×{1 / share:,.0f}" * (share < 1)]
    notes.append(f"{len(shown)} of {len(lanes)} lanes" * (len(shown) < len(lanes)))
    return Drawing([*lines, ruler(ticks, label_width + 3, width), key], " · ".join(filter(None, notes)))
