"""A timeline on the whole screen: the lanes, and below them the cursor's event."""

import numpy as np
from rich.text import Text

from parsers.core.model.figures import Array
from parsers.core.quantities import quantity
from tui.charts.axes import Axis, brief
from tui.charts.timeline import class_legend, lane_cells, time_ruler
from tui.explorer.state.timeline import TimelineCursor
from tui.explorer.themes import Look
from tui.explorer.widgets.footer import hint_line
from tui.explorer.widgets.lines import TextLines, spread
from tui.text.escaping import one_line
from tui.text.fitting import fitted, wrapped
from tui.text.frames import rule
from tui.text.styles import ACCENT, FAINT

_HINTS = (
    ("Esc", "back"),
    ("← →", "event"),
    ("↑ ↓", "lane"),
    ("z Z", "zoom"),
    ("< >", "pan"),
    ("⏎", "its row"),
    ("f", "fit"),
    ("a", "all"),
    ("?", "help"),
)
_LINES_ABOVE_LANES = 2  # the title and the ruler
_DETAIL_LINES = 2
_LINES_BELOW_LANES = _DETAIL_LINES + 2  # with their rule, and the hints
_LEAST_COLUMNS = 4
_TIME_DIGITS = 7


class TimelinePane(TextLines):
    def __init__(self, look: Look, in_colour: bool) -> None:
        super().__init__()
        self._look = look
        self._in_colour = in_colour
        self._top = 0  # the first lane in view
        self._indent = 0

    @property
    def room(self) -> int:
        """For lanes."""
        return max(1, self.size.height - _LINES_ABOVE_LANES - _LINES_BELOW_LANES)

    def draw(self, cursor: TimelineCursor, notice: str = "") -> None:
        width = self.size.width
        labels = _labels(cursor)
        label_width = min(width // 4, max(map(len, labels)))
        self._indent = label_width + 3
        if width - self._indent < _LEAST_COLUMNS:
            self.set_lines(Text("No room."))
            return
        self._top = max(
            0, min(self._top, cursor.lane_number, len(labels) - self.room), cursor.lane_number - self.room + 1
        )
        edges = np.linspace(cursor.low, cursor.high, width - self._indent + 1)
        shown = range(self._top, min(len(labels), self._top + self.room))
        lanes = [self._lane(cursor, number, fitted(labels[number], label_width), edges) for number in shown]
        if spare := self.room - len(lanes):
            lanes += [*[Text()] * (spare - 1), class_legend(cursor.figure, width, self._in_colour)]
        self.set_lines(
            self._title(cursor, shown, width),
            time_ruler(Axis.around(cursor.low, cursor.high, unit=cursor.figure.unit), self._indent, width),
            *lanes,
            *_details(cursor, width),
            self._bar(Text(f" {notice}") if notice else hint_line(_HINTS, width), Text(), width),
        )

    def clicked(self, cursor: TimelineCursor, x: int, y: int) -> TimelineCursor:
        line = y - _LINES_ABOVE_LANES
        if x < self._indent or not 0 <= line < min(self.room, len(cursor.figure.lanes) - self._top):
            return cursor
        share = (x - self._indent + 0.5) / (self.size.width - self._indent)
        return cursor.pointed_at(self._top + line, cursor.low + share * cursor.length)

    def _lane(self, cursor: TimelineCursor, number: int, label: Text, edges: Array) -> Text:
        figure, is_current = cursor.figure, number == cursor.lane_number
        selected = cursor.position if is_current else None
        cells = lane_cells(figure.lanes[number], len(figure.classes), edges, self._in_colour, selected)
        if is_current:
            label.stylize(f"bold {ACCENT}")
        elif figure.lanes[number].is_minor:
            label.stylize(FAINT)
        return Text.assemble(("▸" if is_current else " ", ACCENT), label, (" │", FAINT), cells)

    def _title(self, cursor: TimelineCursor, shown: range, width: int) -> Text:
        figure = cursor.figure
        notes = [f"{brief(cursor.length, figure.unit)} of {brief(cursor.whole[1] - cursor.whole[0], figure.unit)}"]
        if len(shown) < len(figure.lanes):
            notes.append(f"lanes {shown.start + 1}–{shown.stop} of {len(figure.lanes)}")
        title = Text.assemble((" Timeline  ", f"bold {ACCENT}"), one_line(figure.title))
        return self._bar(title, Text(f"{' · '.join(notes)} "), width)

    def _bar(self, left: Text, right: Text, width: int) -> Text:
        line = spread(left, right, width, keep_right=True)
        line.stylize_before(self._look.bar)
        return line


def _labels(cursor: TimelineCursor) -> list[str]:
    """The title names the first owner, and each other's lanes begin with its name."""
    lanes = cursor.figure.lanes
    return [one_line(lane.label if lane.owner == lanes[0].owner else f"{lane.owner} {lane.label}") for lane in lanes]


def _details(cursor: TimelineCursor, width: int) -> list[Text]:
    events, unit = cursor.lane.events, cursor.figure.unit
    name = Text.assemble(
        (f"{one_line(cursor.lane.label)}  ", FAINT), (one_line(events.name(cursor.position) if events else ""), "bold")
    )
    facts = [f"{quantity(cursor.end - cursor.start, unit)} at {quantity(cursor.start, unit, _TIME_DIGITS)}"]
    if events:
        facts += events.details(cursor.position)
    place = Text(f"{cursor.position + 1:,} of {len(cursor.lane.starts):,}", FAINT)
    lines = [*wrapped(" · ".join(facts), max(3, width)), *[Text()] * _DETAIL_LINES][:_DETAIL_LINES]
    return [rule(name, place, width, ""), *lines]
