"""A lane for each stream. + and - zoom; < and > pan."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Lane, Timeline
from tui.charts.axes import Axis, RulerLabel, brief, ruler
from tui.charts.controls import Controls
from tui.charts.drawing import FILLS, Drawing, colour_of, fill_of, legend, nothing
from tui.text.fitting import fitted

_COLUMNS_PER_TICK = 12
# Shares of a cell's time.
_MOSTLY_BUSY = 0.5
_ROUNDING_ERROR = 1e-6


def draw(figure: Timeline, width: int, height: int, controls: Controls) -> Drawing:
    lanes = [lane for lane in figure.lanes if np.isfinite(np.asarray(lane.starts, float)).any()]
    if not lanes:
        return nothing("No events.")
    axis = _visible_time(lanes, controls)
    label_width = min(width // 5, max(len(lane.label) for lane in lanes))
    indent = label_width + 3
    columns = width - indent
    edges = np.linspace(axis.low, axis.high, columns + 1)

    shown = lanes[: max(1, height - 2)]  # above the ticks and the legend
    lines = [_lane_line(lane, label_width, coverage(lane, len(figure.classes), edges)) for lane in shown]
    ticks = axis.ticks(max(2, columns // _COLUMNS_PER_TICK))
    tick_labels = [RulerLabel(int(axis.position(time) * columns), label) for time, label in ticks]
    lines.append(ruler(tick_labels, indent, width))
    lines.append(legend(figure.classes, FILLS, width) + Text(" · mostly idle   + - zoom  < > pan", "dim"))

    notes = [f"{brief(axis.high - axis.low)} {figure.unit}"]
    if controls.visible_share < 1:
        notes.append(f"zoom ×{1 / controls.visible_share:,.0f}")
    if len(shown) < len(lanes):
        notes.append(f"{len(shown)} of {len(lanes)} lanes")
    return Drawing(lines, notes)


def coverage(lane: Lane, classes: int, edges: Array) -> Array:
    """For each class of event and each cell between two edges, the share of the cell's time that it takes."""
    starts = np.asarray(lane.starts, float) - edges[0]
    ends = np.asarray(lane.ends, float) - edges[0]
    edges = edges - edges[0]
    visible = (ends >= 0) & (starts <= edges[-1])
    busy_in_cells = []
    for number in range(classes):
        chosen = visible & (np.asarray(lane.classes) == number)
        busy_until_edges = _time_since(starts[chosen], edges) - _time_since(ends[chosen], edges)
        busy_in_cells.append(np.diff(busy_until_edges))
    cell_length = edges[1]
    shares: Array = np.array(busy_in_cells) / cell_length
    return shares


def _time_since(moments: Array, edges: Array) -> Array:
    """For each edge, the time that has passed since each earlier moment, summed over those moments."""
    moments = np.sort(moments)
    earlier = np.searchsorted(moments, edges)
    sum_of_earlier = np.append(0, moments.cumsum())[earlier]
    result: Array = earlier * edges - sum_of_earlier
    return result


def _visible_time(lanes: Sequence[Lane], controls: Controls) -> Axis:
    first = min(np.nanmin(lane.starts) for lane in lanes)
    last = max(np.nanmax(lane.ends) for lane in lanes)
    whole = Axis.around(first, last)
    start = min(controls.pan, 1 - controls.visible_share)
    return Axis(whole.value(start), whole.value(start + controls.visible_share))


def _lane_line(lane: Lane, label_width: int, shares: Array) -> Text:
    """Each cell shows the class of event that takes most of it."""
    line = Text.assemble(" ", fitted(lane.label, label_width), (" │", "dim"))
    for main_class, busy in zip(shares.argmax(axis=0), shares.sum(axis=0), strict=True):
        line.append(_glyph(main_class, busy), colour_of(main_class))
    return line


def _glyph(main_class: int, busy: float) -> str:
    if busy >= _MOSTLY_BUSY:
        return fill_of(main_class)
    return "·" if busy > _ROUNDING_ERROR else " "
