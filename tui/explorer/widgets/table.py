"""A table that draws only the rows in view, so that a million cost no more than ten."""

from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from parsers.core.model.columns import Column
from tui.charts.canvas import wrapped
from tui.explorer.state.navigation import Place
from tui.explorer.state.sheet import Sheet
from tui.explorer.widgets import layout

_PLAIN, _DIM, _HEADER = Style(), Style(dim=True), Style(bold=True)
_CURSOR_ROW, _CURSOR_CELL = Style(reverse=True), Style(reverse=True, bold=True, underline=True)
_BAD, _DOUBTFUL, _GOOD = Style(color="red", bold=True), Style(color="magenta"), Style(color="green")
# In columns with a declared order, which hold verdicts and never a user's own words.
_VERDICTS = {
    **dict.fromkeys(("error", "failed", "crashed", "regressed"), _BAD),
    **dict.fromkeys(("warning", "partial", "worse"), _DOUBTFUL),
    "better": _GOOD,
}
_SHIFT = 30
_FAR = 1 << 40


class SheetTable(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1, 0)", "next row", key_display="↓ j"),
        Binding("up,k", "move(-1, 0)", "previous row", key_display="↑ k"),
        Binding("right,l", "move(0, 1)", "next column", key_display="→ l"),
        Binding("left,h", "move(0, -1)", "previous column", key_display="← h"),
        Binding("pagedown,space,ctrl+f", "page(1)", "next page", key_display="PgDn Space"),
        Binding("pageup,ctrl+b", "page(-1)", "previous page", key_display="PgUp"),
        Binding("g,home", f"move(-{_FAR}, 0)", "first row", key_display="g Home"),
        Binding("G,end", f"move({_FAR}, 0)", "last row", key_display="G End"),
        Binding("0,circumflex_accent", f"move(0, -{_FAR})", "first column", key_display="0"),
        Binding("dollar_sign", f"move(0, {_FAR})", "last column", key_display="$"),
    ]

    class CursorMoved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.sheet: Sheet | None = None
        self._place: Place | None = None
        self._message = ""
        self._first_column = 0
        self._shown: dict[Column, int] = {}

    def show(self, place: Place, sheet: Sheet | None, message: str = "") -> None:
        """The message stands in for the rows where there are none."""
        if place is not self._place:
            self._first_column = 0
        self._place, self.sheet, self._message = place, sheet, message
        self._bring_cursor_into_view()
        self.refresh()

    @property
    def column(self) -> Column | None:
        if not (self.sheet is not None and self._place):
            return None
        columns = self.sheet.columns
        usual = columns[layout.frozen_count(columns) - 1]
        return next((column for column in columns if column.name == self._place.column), usual)

    @property
    def _page_rows(self) -> int:
        return max(1, self.size.height - 1)

    def action_move(self, rows: int, columns: int) -> None:
        place, sheet, column = self._place, self.sheet, self.column
        if place is None or sheet is None or column is None:
            return
        before = (place.top, place.shift, self._shown, column), place.row
        place.row += rows
        if column == sheet.columns[-1] and column.type.look == "prose" and (columns > 0 or place.shift):
            # Past the last column, the keys scroll its text.
            hidden = sheet.widths[column] - self._shown.get(column, 0)
            place.shift = _within(place.shift + columns * _SHIFT, hidden + 2 if hidden > 0 else 0)
            columns = 0 if abs(columns) == 1 else columns
        place.column = sheet.columns[_within(sheet.columns.index(column) + columns, len(sheet.columns))].name
        self._bring_cursor_into_view()
        if before[0] != (place.top, place.shift, self._shown, self.column):
            self.refresh()
        elif before[1] != place.row:
            # Over a slow link, two lines arrive sooner than a screen.
            self.refresh(*(Region(0, row - (place.top or 0) + 1, self.size.width, 1) for row in (before[1], place.row)))
        else:
            return
        self.post_message(self.CursorMoved())

    def action_page(self, direction: int) -> None:
        if self._place:
            self._place.top = (self._place.top or 0) + direction * self._page_rows
            self.action_move(direction * self._page_rows, 0)
            self.refresh()

    def on_resize(self, event: events.Resize) -> None:
        self._first_column = 0
        self._bring_cursor_into_view()

    def _bring_cursor_into_view(self) -> None:
        place, sheet, column = self._place, self.sheet, self.column
        if place is None or sheet is None or column is None or not self.size.height:
            return
        place.row = _within(place.row, len(sheet))
        top = place.row - self._page_rows // 2 if place.top is None else place.top
        top = min(max(top, place.row - self._page_rows + 1), place.row)
        place.top = _within(top, len(sheet) - self._page_rows + 1)
        if len(sheet):
            for each in sheet.columns:  # writing these pages may widen the columns
                sheet.text(place.top, each)
                sheet.text(min(place.top + self._page_rows, len(sheet)) - 1, each)
        room = self.size.width - 2
        widths = layout.fitted_widths(sheet.widths, room)
        self._first_column = layout.scrolled_to(sheet.columns.index(column), widths, self._first_column, room)
        self._shown = layout.in_view(widths, self._first_column, room)

    def render_line(self, y: int) -> Strip:
        sheet, place = self.sheet, self._place
        segments = []
        if sheet is not None and y == 0:
            segments = self._header(sheet)
        elif not sheet or place is None:
            lines = wrapped(self._message, max(10, self.size.width))
            segments = [Segment(line.plain, _PLAIN) for line in lines[max(0, y - 2) : y - 1]] if y else []
        elif (row := (place.top or 0) + y - 1) < len(sheet):
            segments = self._row(sheet, row, row == place.row, place.shift)
        return Strip(segments).adjust_cell_length(self.size.width, _PLAIN)

    def _header(self, sheet: Sheet) -> list[Segment]:
        cursor = self.column
        segments = [Segment("‹" if self._first_column > layout.frozen_count(sheet.columns) else " ", _HEADER)]
        for column, width in self._shown.items():
            text = _cell(sheet.headings[column], column, width)
            segments += [Segment(text, _HEADER + Style(underline=column == cursor)), Segment(" " * layout.GAP, _PLAIN)]
        more = "›" if sheet.columns[-1] not in self._shown else " "
        return [*Strip(segments).adjust_cell_length(self.size.width - 1, _PLAIN), Segment(more, _HEADER)]

    def _row(self, sheet: Sheet, row: int, is_cursor: bool, shift: int) -> list[Segment]:
        base, cursor = (_CURSOR_ROW, self.column) if is_cursor else (_PLAIN, None)
        segments = [Segment(" ", base)]
        for column, width in self._shown.items():
            text = sheet.text(row, column)
            if shift and column == sheet.columns[-1]:
                text = f"…{text[shift:]}"
            style = _CURSOR_CELL if column == cursor else base
            if not is_cursor:
                style = _VERDICTS.get(text, base) if column.order else _DIM if column.name == "run" else base
            segments += [Segment(_cell(text, column, width), style), Segment(" " * layout.GAP, base)]
        return list(Strip(segments).adjust_cell_length(self.size.width, base))


def _within(index: int, count: int) -> int:
    return max(0, min(index, count - 1))


def _cell(text: str, column: Column, width: int) -> str:
    if column.type.numeric:
        return text.rjust(width)
    if cell_len(text) > width:
        # A sentence starts with what matters; names and paths often differ only at their ends.
        tail = {"prose": 0, "path": width - 1}.get(column.type.look, width // 2)
        ending = set_cell_size(text[::-1], tail)[::-1]
        return f"{set_cell_size(text, width - tail - 1)}…{ending}"
    return set_cell_size(text, width)
