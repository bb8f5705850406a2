"""Lanes of events along one axis of time. A long event is a bar with its name; a cell of many shows how busy it is."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array, Lane, Timeline
from parsers.core.quantities import quantity
from tui.charts.axes import Axis, RulerLabel, brief, ruler
from tui.charts.controls import Controls
from tui.charts.drawing import FILLS, Drawing, fill_of, legend, nothing, zoom_notes
from tui.text.escaping import one_line
from tui.text.fitting import fitted
from tui.text.small_charts import RISING
from tui.text.styles import FAINT, PLAIN, series_colour

_COLUMNS_PER_TICK = 14
_READ_OUT_DIGITS = 6
_NARROWEST_BAR = 2  # cells
_NARROWEST_NAMED_BAR = 4
_BAR_EDGE = "▏"
_SELECTED = "◆"
_HEIGHTS = RISING[1:-1]  # without the full block, which would look like a bar
# Shares of a cell's time.
_MOSTLY_BUSY = 0.5
_ROUNDING_ERROR = 1e-6


def draw(figure: Timeline, width: int, height: int, controls: Controls) -> Drawing:
    if not any(len(lane.starts) for lane in figure.lanes):
        return nothing("No events.")
    axis = first_view(figure).part(controls.pan, controls.visible_share)
    room = max(1, height - 2)  # above the ticks and the legend
    wanted = lanes_in_view(figure, axis, room)
    shown = wanted[:room]
    label_width = min(width // 5, max(len(figure.lanes[number].label) for number in shown))
    indent = label_width + 3
    columns = width - indent
    edges = np.linspace(axis.low, axis.high, columns + 1)

    lines = []
    for number in shown:
        lane = figure.lanes[number]
        selected = figure.selected[1] if figure.selected and figure.selected[0] == number else None
        cells = lane_cells(lane, len(figure.classes), edges, controls.in_colour, selected)
        lines.append(Text.assemble(" ", fitted(lane.label, label_width), (" │", FAINT), cells))
    lines.append(time_ruler(axis, indent, width))
    cursor = controls.cell_of_cursor(columns)
    if cursor is None:
        lines.append(class_legend(figure, width, controls.in_colour))
    else:
        for line in lines[: len(shown)]:
            line.stylize("reverse bold default", indent + cursor, indent + cursor + 1)
        lines.append(_read_out(figure, shown, edges[cursor : cursor + 2], width))

    notes = [brief(axis.high - axis.low, figure.unit), *zoom_notes(controls)]
    if len(shown) < len(wanted):
        notes.append(f"{len(shown)} of {len(wanted)} lanes")
    return Drawing(lines, notes, controls.stops_in(range(columns), columns))


def class_legend(figure: Timeline, width: int, in_colour: bool) -> Text:
    return legend(figure.classes, "█" if in_colour else FILLS, width)


def _read_out(figure: Timeline, shown: Sequence[int], cell: Array, width: int) -> Text:
    shares = [coverage(figure.lanes[number], len(figure.classes), cell) for number in shown]
    busy = [f"{share:.0%}" for share in np.max(shares, axis=0)[:, 0].clip(0, 1)]
    moment = Text(f" at {quantity(cell[0], figure.unit, _READ_OUT_DIGITS)} ")
    return moment + legend(figure.classes, FILLS, width, values=busy)


def first_view(figure: Timeline) -> Axis:
    """The time that it is about, as far as there are events."""
    lanes = [lane for lane in figure.lanes if len(lane.starts)]
    first = min(lane.starts[0] for lane in lanes)
    last = max(lane.ends.max() for lane in lanes)
    low, high = figure.span or (first, last)
    return Axis.around(max(low, first), min(high, last), unit=figure.unit)


def lanes_in_view(figure: Timeline, axis: Axis, room: int) -> list[int]:
    """All main lanes and the selected one, and as many minor ones with something to show as there is room for."""
    selected = figure.selected[0] if figure.selected else None
    main = [number for number, lane in enumerate(figure.lanes) if not lane.is_minor or number == selected]
    minor = [
        number
        for number, lane in enumerate(figure.lanes)
        if number not in main and len(in_view(lane, axis.low, axis.high))
    ]
    # A lane that one event fills says least.
    minor.sort(key=lambda number: len(in_view(figure.lanes[number], axis.low, axis.high)) == 1)
    return sorted([*main, *minor[: max(0, room - len(main))]])


def in_view(lane: Lane, low: float, high: float) -> Array:
    """The positions of its events in that time."""
    begun = np.searchsorted(lane.starts, high, side="right")
    return np.flatnonzero(lane.ends[:begun] >= low)


def time_ruler(axis: Axis, indent: int, width: int) -> Text:
    columns = width - indent
    ticks = axis.ticks(max(2, columns // _COLUMNS_PER_TICK))
    return ruler([RulerLabel(int(axis.position(time) * columns), label, FAINT) for time, label in ticks], indent, width)


def lane_cells(lane: Lane, classes: int, edges: Array, in_colour: bool, selected: int | None = None) -> Text:
    shares = coverage(lane, classes, edges)
    cells = [
        Text(_glyph(main_class, busy, in_colour), series_colour(main_class))
        for main_class, busy in zip(shares.argmax(axis=0).tolist(), shares.sum(axis=0).tolist(), strict=True)
    ]
    for position, (first, stop) in _bars(lane, edges, selected).items():
        bar = _bar(lane, position, stop - first, is_selected=position == selected)
        cells[first:stop] = [bar, *[Text()] * (stop - first - 1)]
    return Text().join(cells)


def _bars(lane: Lane, edges: Array, selected: int | None) -> dict[int, tuple[int, int]]:
    """The cells of the events that are long enough, and of the selected one. Where two overlap, one gives way."""
    positions = in_view(lane, edges[0], edges[-1])
    firsts, stops = _cells_of(lane, positions, edges)
    is_selected = positions == selected
    firsts[is_selected] = np.minimum(firsts[is_selected], len(edges) - 2)
    stops[is_selected] = np.maximum(stops[is_selected], firsts[is_selected] + 1)
    is_free = np.ones(len(edges), bool)
    bars = {}
    for each in [*np.flatnonzero(is_selected), *np.flatnonzero((stops - firsts >= _NARROWEST_BAR) & ~is_selected)]:
        free = firsts[each] + np.flatnonzero(is_free[firsts[each] : stops[each]])
        if len(free) and is_free[free[0] : free[-1]].all():
            bars[int(positions[each])] = int(free[0]), int(free[-1]) + 1
            is_free[free] = False
    return bars


def _cells_of(lane: Lane, positions: Array, edges: Array) -> Array:
    """The first cell of each event, and the one after its last."""
    times = np.array([lane.starts[positions], lane.ends[positions]], float)
    cells: Array = np.rint((times - edges[0]) / (edges[1] - edges[0])).clip(0, len(edges) - 1).astype(int)
    return cells


def _bar(lane: Lane, position: int, width: int, is_selected: bool) -> Text:
    name = one_line(lane.events.name(position)) if lane.events and width >= _NARROWEST_NAMED_BAR else ""
    text = Text((_SELECTED if is_selected else _BAR_EDGE) + name)
    text.truncate(width, overflow="ellipsis", pad=True)
    colour = series_colour(int(lane.classes[position]))
    if is_selected:
        text.stylize("bold reverse")
    elif colour == PLAIN:  # filled, it would look selected
        text.stylize("underline")
    else:
        text.stylize(f"reverse {colour}")
    return text


def coverage(lane: Lane, classes: int, edges: Array) -> Array:
    """For each class of event and each cell between two edges, the share of the cell's time that it takes."""
    starts = np.asarray(lane.starts, float) - edges[0]
    ends = np.asarray(lane.ends, float) - edges[0]
    edges = edges - edges[0]
    visible = (ends >= 0) & (starts <= edges[-1])
    starts, ends, own_classes = starts[visible], ends[visible], np.asarray(lane.classes)[visible]
    busy_in_cells = []
    for number in range(classes):
        chosen = own_classes == number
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


def _glyph(main_class: int, busy: float, in_colour: bool) -> str:
    if busy <= _ROUNDING_ERROR:
        return " "
    if in_colour:
        return _HEIGHTS[min(int(busy * len(_HEIGHTS)), len(_HEIGHTS) - 1)]
    return fill_of(main_class) if busy >= _MOSTLY_BUSY else "·"
