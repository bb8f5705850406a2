"""A table that draws only the rows in view, so that a million cost no more than ten."""

from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from parsers.core.model.columns import Column
from tui.explorer.state.navigation import Place
from tui.explorer.state.sheet import Sheet
from tui.explorer.widgets import layout
from tui.text.fitting import wrapped

_PLAIN = Style()
_DIM = Style(dim=True)
_HEADER = Style(bold=True)
_CURSOR_ROW = Style(reverse=True)
_CURSOR_CELL = Style(reverse=True, bold=True, underline=True)
# Used only in columns with a declared order, which hold verdicts and never a user's own words.
_VERDICT_STYLES = {
    **dict.fromkeys(("error", "failed", "crashed", "regressed"), Style(color="red", bold=True)),
    **dict.fromkeys(("warning", "partial", "worse"), Style(color="magenta")),
    "better": Style(color="green"),
}
_SHIFT_CHARACTERS = 30  # by which one key scrolls a sentence
_FAR = 1 << 40  # a move that reaches the end of any table
_MESSAGE_TOP = 2  # the line on which a message starts
_NARROWEST_MESSAGE = 10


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
        self._first_column = 0  # of those that scroll
        self._widths_in_view: dict[Column, int] = {}

    def show(self, place: Place, sheet: Sheet | None, message: str = "") -> None:
        """Shows a place's rows. The message stands in for them where there are none."""
        if place is not self._place:
            self._first_column = 0
        self._place = place
        self.sheet = sheet
        self._message = message
        self._bring_cursor_into_view()
        self.refresh()

    @property
    def column(self) -> Column | None:
        """The cursor's column. It starts on the last of the frozen ones."""
        if self.sheet is None or self._place is None:
            return None
        columns = self.sheet.columns
        last_frozen = columns[layout.frozen_count(columns) - 1]
        return next((column for column in columns if column.name == self._place.column), last_frozen)

    @property
    def _page_rows(self) -> int:
        return max(1, self.size.height - 1)

    def action_move(self, rows: int, columns: int) -> None:
        place, sheet, column = self._place, self.sheet, self.column
        if place is None or sheet is None or column is None:
            return
        view_before = self._view_of(place)
        row_before = place.row
        place.row += rows
        self._move_sideways(place, sheet, column, columns)
        self._bring_cursor_into_view()
        if self._view_of(place) != view_before:
            self.refresh()
        elif place.row != row_before:
            # Over a slow link, two lines arrive sooner than a screen.
            self.refresh(self._region_of(place, row_before), self._region_of(place, place.row))
        else:
            return
        self.post_message(self.CursorMoved())

    def action_page(self, direction: int) -> None:
        if self._place:
            self._place.top = (self._place.top or 0) + direction * self._page_rows
            self.action_move(direction * self._page_rows, 0)
            self.refresh()

    def on_resize(self) -> None:
        self._first_column = 0
        self._bring_cursor_into_view()

    def _view_of(self, place: Place) -> tuple[object, ...]:
        """Everything whose change means that the whole table is drawn again."""
        return place.top, place.shift, self._widths_in_view, self.column

    def _region_of(self, place: Place, row: int) -> Region:
        y = row - (place.top or 0) + 1
        return Region(0, y, self.size.width, 1)

    def _move_sideways(self, place: Place, sheet: Sheet, column: Column, steps: int) -> None:
        """Moves the cursor by columns. Past a last column of sentences, the keys scroll its text."""
        on_last_sentence = column == sheet.columns[-1] and column.type.look == "prose"
        if on_last_sentence and (steps > 0 or place.shift):
            hidden = sheet.widths[column] - self._widths_in_view.get(column, 0)
            longest_shift = hidden + len("…") if hidden > 0 else 0
            place.shift = max(0, min(place.shift + steps * _SHIFT_CHARACTERS, longest_shift))
            if abs(steps) == 1:
                steps = 0  # but a jump to the first column also leaves this one
        position = _within(sheet.columns.index(column) + steps, len(sheet.columns))
        place.column = sheet.columns[position].name

    def _bring_cursor_into_view(self) -> None:
        place, sheet, column = self._place, self.sheet, self.column
        if place is None or sheet is None or column is None or not self.size.height:
            return
        place.row = _within(place.row, len(sheet))
        place.top = self._top_row(place, len(sheet))
        if len(sheet):
            bottom = min(place.top + self._page_rows, len(sheet)) - 1
            for each in sheet.columns:  # writing these pages may widen the columns
                sheet.text(place.top, each)
                sheet.text(bottom, each)
        available = self.size.width - 2  # a cell at each edge shows whether there are more columns
        widths = layout.fitted_widths(sheet.widths, available)
        self._first_column = layout.scrolled_to(sheet.columns.index(column), widths, self._first_column, available)
        self._widths_in_view = layout.in_view(widths, self._first_column, available)

    def _top_row(self, place: Place, row_count: int) -> int:
        """The first row in view, after scrolling no further than it takes to show the cursor."""
        top = place.row - self._page_rows // 2 if place.top is None else place.top
        top = max(top, place.row - self._page_rows + 1)
        top = min(top, place.row)
        return _within(top, row_count - self._page_rows + 1)

    def render_line(self, y: int) -> Strip:
        return Strip(self._line(y)).adjust_cell_length(self.size.width, _PLAIN)

    def _line(self, y: int) -> list[Segment]:
        sheet, place = self.sheet, self._place
        if sheet is not None and y == 0:
            return self._header(sheet)
        if not sheet or place is None:
            return self._message_line(y - _MESSAGE_TOP)
        row = (place.top or 0) + y - 1
        return self._row(sheet, place, row) if row < len(sheet) else []

    def _message_line(self, number: int) -> list[Segment]:
        lines = wrapped(self._message, max(_NARROWEST_MESSAGE, self.size.width))
        return [Segment(lines[number].plain, _PLAIN)] if 0 <= number < len(lines) else []

    def _header(self, sheet: Sheet) -> list[Segment]:
        cursor = self.column
        more_on_left = self._first_column > layout.frozen_count(sheet.columns)
        more_on_right = sheet.columns[-1] not in self._widths_in_view
        segments = [Segment("‹" if more_on_left else " ", _HEADER)]
        for column, width in self._widths_in_view.items():
            text = _cell(sheet.headings[column], column, width)
            segments.append(Segment(text, _HEADER + Style(underline=column == cursor)))
            segments.append(Segment(" " * layout.GAP, _PLAIN))
        headings = Strip(segments).adjust_cell_length(self.size.width - 1, _PLAIN)
        return [*headings, Segment("›" if more_on_right else " ", _HEADER)]

    def _row(self, sheet: Sheet, place: Place, row: int) -> list[Segment]:
        has_cursor = row == place.row
        row_style = _CURSOR_ROW if has_cursor else _PLAIN
        cursor_column = self.column if has_cursor else None
        segments = [Segment(" ", row_style)]
        for column, width in self._widths_in_view.items():
            text = sheet.text(row, column)
            if place.shift and column == sheet.columns[-1]:
                text = f"…{text[place.shift :]}"
            if has_cursor:
                style = _CURSOR_CELL if column == cursor_column else _CURSOR_ROW
            else:
                style = _cell_style(text, column)
            segments.append(Segment(_cell(text, column, width), style))
            segments.append(Segment(" " * layout.GAP, row_style))
        return list(Strip(segments).adjust_cell_length(self.size.width, row_style))


def _within(index: int, count: int) -> int:
    return max(0, min(index, count - 1))


def _cell_style(text: str, column: Column) -> Style:
    if column.order:
        return _VERDICT_STYLES.get(text, _PLAIN)
    return _DIM if column.name == "run" else _PLAIN


def _cell(text: str, column: Column, width: int) -> str:
    """The text, padded or cut to the width."""
    if column.type.numeric:
        return text.rjust(width)
    if cell_len(text) <= width:
        return set_cell_size(text, width)
    tail_width = _tail_width(column, width)
    head = set_cell_size(text, width - tail_width - 1)
    tail = set_cell_size(text[::-1], tail_width)[::-1]
    return f"{head}…{tail}"


def _tail_width(column: Column, width: int) -> int:
    """How much of a cut text's end is kept. A sentence starts with what matters; names often differ at their ends."""
    match column.type.look:
        case "prose":
            return 0
        case "path":
            return width - 1
        case _:
            return width // 2
