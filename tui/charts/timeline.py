"""A lane for each stream. Each cell shows what takes most of its time."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Lane, Timeline
from parsers.core.quantities import quantity
from tui.charts.axes import Axis, RulerLabel, brief, ruler
from tui.charts.controls import Controls
from tui.charts.drawing import FILLS, Drawing, fill_of, legend, nothing, zoom_notes
from tui.text.fitting import fitted
from tui.text.styles import FAINT, series_colour

_COLUMNS_PER_TICK = 14
_READ_OUT_DIGITS = 6
# Shares of a cell's time.
_MOSTLY_BUSY = 0.5
_ROUNDING_ERROR = 1e-6


def draw(figure: Timeline, width: int, height: int, controls: Controls) -> Drawing:
    lanes = [lane for lane in figure.lanes if np.isfinite(np.asarray(lane.starts, float)).any()]
    if not lanes:
        return nothing("No events.")
    axis = whole_time(lanes, figure.unit).part(controls.pan, controls.visible_share)
    label_width = min(width // 5, max(len(lane.label) for lane in lanes))
    indent = label_width + 3
    columns = width - indent
    edges = np.linspace(axis.low, axis.high, columns + 1)

    shown = lanes[: max(1, height - 2)]  # above the ticks and the legend
    shares = [coverage(lane, len(figure.classes), edges) for lane in shown]
    lines = [_lane_line(lane, label_width, own) for lane, own in zip(shown, shares, strict=True)]
    ticks = axis.ticks(max(2, columns // _COLUMNS_PER_TICK))
    tick_labels = [RulerLabel(int(axis.position(time) * columns), label, FAINT) for time, label in ticks]
    lines.append(ruler(tick_labels, indent, width))
    cursor = controls.cell_of_cursor(columns)
    if cursor is None:
        lines.append(legend(figure.classes, FILLS, width) + Text(" · mostly idle   z Z zoom  < > pan", FAINT))
    else:
        for line in lines[: len(shown)]:
            line.stylize("reverse", indent + cursor, indent + cursor + 1)
        busy = [f"{share:.0%}" for share in np.max(shares, axis=0)[:, cursor].clip(0, 1)]
        moment = Text(f" at {quantity(edges[cursor], figure.unit, _READ_OUT_DIGITS)} ")
        lines.append(moment + legend(figure.classes, FILLS, width, values=busy))

    notes = [brief(axis.high - axis.low, figure.unit), *zoom_notes(controls)]
    if len(shown) < len(lanes):
        notes.append(f"{len(shown)} of {len(lanes)} lanes")
    return Drawing(lines, notes, controls.stops_in(range(columns), columns))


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


def whole_time(lanes: Sequence[Lane], unit: str) -> Axis:
    first = min(np.nanmin(lane.starts) for lane in lanes)
    last = max(np.nanmax(lane.ends) for lane in lanes)
    return Axis.around(first, last, unit=unit)


def _lane_line(lane: Lane, label_width: int, shares: Array) -> Text:
    """Each cell shows the class of event that takes most of it."""
    line = Text.assemble(" ", fitted(lane.label, label_width), (" │", "dim"))
    for main_class, busy in zip(shares.argmax(axis=0), shares.sum(axis=0), strict=True):
        line.append(_glyph(main_class, busy), series_colour(main_class))
    return line


def _glyph(main_class: int, busy: float) -> str:
    if busy >= _MOSTLY_BUSY:
        return fill_of(main_class)
    return "·" if busy > _ROUNDING_ERROR else " "
