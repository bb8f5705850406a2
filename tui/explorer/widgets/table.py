"""A table that draws only the rows in view, so that a million cost no more than ten."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from parsers.core.model.columns import Column
from tui.explorer.state.findings import FlaggedRows
from tui.explorer.state.navigation import Place
from tui.explorer.state.sheet import Sheet
from tui.explorer.themes import Look
from tui.explorer.widgets import layout
from tui.explorer.widgets.lines import TextLines
from tui.explorer.widgets.rows import GUTTER, RowPainter
from tui.text.fitting import wrapped
from tui.text.frames import SIDE, padded
from tui.text.styles import FAINT

_SHIFT_CHARACTERS = 30  # by which one key scrolls a sentence
_FAR = 1 << 40  # a move that reaches the end of any table
_NARROWEST_MESSAGE = 10
_WHEEL_ROWS = 3


class SheetTable(TextLines, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1, 0)", "next row", key_display="↓ j"),
        Binding("up,k", "move(-1, 0)", "previous row", key_display="↑ k"),
        Binding("right,l", "move(0, 1)", "next column", key_display="→ l"),
        Binding("left,h", "move(0, -1)", "previous column", key_display="← h"),
        Binding("pagedown,space,ctrl+f", "page(1)", "next page", key_display="PgDn Space"),
        Binding("pageup,ctrl+b", "page(-1)", "previous page", key_display="PgUp"),
        Binding("ctrl+d", "page(0.5)", "half a page down", key_display="Ctrl+D"),
        Binding("ctrl+u", "page(-0.5)", "half a page up", key_display="Ctrl+U"),
        Binding("g,home", f"move(-{_FAR}, 0)", "first row", key_display="g Home"),
        Binding("G,end", f"move({_FAR}, 0)", "last row", key_display="G End"),
        Binding("0,circumflex_accent", f"move(0, -{_FAR})", "first column", key_display="0"),
        Binding("dollar_sign", f"move(0, {_FAR})", "last column", key_display="$"),
    ]

    class CursorMoved(Message):
        pass

    @dataclass
    class Clicked(Message):
        """A click on the heading, or a double click on a row. The cursor is there already."""

        on_heading: bool

    def __init__(self, look: Look) -> None:
        super().__init__()
        self.sheet: Sheet | None = None
        self.has_frame = False
        self.flagged: FlaggedRows = {}
        self.run_numbers: Mapping[str, int] = {}
        self._look = look
        self._place: Place | None = None
        self._message = ""
        self._first_column = 0  # of those that scroll
        self._widths_in_view: dict[Column, int] = {}
        self._row_of_line: list[int] = []  # below the heading

    def show(self, place: Place, sheet: Sheet | None, message: str = "") -> None:
        """Shows a place's rows. The message stands in for them where there are none."""
        if place is not self._place:
            self._first_column = 0
        self._place = place
        self.sheet = sheet
        self._message = message
        self.draw()

    @property
    def column(self) -> Column | None:
        """The cursor's column. It starts on the last of the frozen ones."""
        if self.sheet is None or self._place is None:
            return None
        columns = list(self._widths(self.sheet, self._place).of_columns)
        last_frozen = columns[layout.frozen_count(columns) - 1]
        return next((column for column in columns if column.name == self._place.column), last_frozen)

    @property
    def _page_rows(self) -> int:
        return max(1, self.size.height - 1)

    @property
    def _inner_width(self) -> int:
        borders = 2 if self.has_frame else 0
        return max(0, self.size.width - borders)

    @property
    def _available(self) -> int:
        return self._inner_width - GUTTER - 1  # the last cell shows whether there are more columns

    def _widths(self, sheet: Sheet, place: Place) -> layout.Widths:
        return layout.Widths.fitted(sheet, self._available, place.widened)

    def action_move(self, rows: int, columns: int) -> None:
        place, sheet, column = self._place, self.sheet, self.column
        if place is None or sheet is None or column is None:
            return
        before = (place.row, column)
        place.row = _within(place.row + rows, len(sheet))
        if columns:
            self._move_sideways(place, sheet, column, columns)
        self.draw()
        if (place.row, self.column) != before:
            self.post_message(self.CursorMoved())

    def action_page(self, pages: float) -> None:
        rows_in_view = len(set(self._row_of_line)) if self._place and self._place.wraps else self._page_rows
        self._scroll_by(int(pages * rows_in_view) or int(pages * 2))

    def on_mouse_scroll_down(self) -> None:
        self._scroll_by(_WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_by(-_WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        place = self._place
        if place is None or event.y > len(self._row_of_line):
            return
        end = self.has_frame + GUTTER
        for column, width in self._widths_in_view.items():
            place.column = column.name
            end += width + layout.GAP
            if event.x < end - 1:
                break
        if event.y:
            place.row = self._row_of_line[event.y - 1]
        self.draw()
        self.post_message(self.CursorMoved())
        if event.y == 0 or event.chain == 2:
            self.post_message(self.Clicked(on_heading=event.y == 0))

    def on_resize(self) -> None:
        self._first_column = 0
        self.draw()

    def _scroll_by(self, rows: int) -> None:
        if self._place:
            self._place.top = (self._place.top or 0) + rows
            self.action_move(rows, 0)

    def _move_sideways(self, place: Place, sheet: Sheet, column: Column, steps: int) -> None:
        """Moves the cursor by columns. Past a last column of sentences, the keys scroll its text."""
        columns = list(self._widths(sheet, place).of_columns)
        on_last_sentence = column == columns[-1] and column.type.look == "prose" and not place.wraps
        if on_last_sentence and (steps > 0 or place.shift):
            longest = max((len(sheet.text(row, column)) for row in self._row_of_line), default=0)
            hidden = longest - self._widths_in_view.get(column, 0)
            longest_shift = hidden + len("…") if hidden > 0 else 0
            place.shift = max(0, min(place.shift + steps * _SHIFT_CHARACTERS, longest_shift))
            if abs(steps) == 1:
                steps = 0  # but a jump to the first column also leaves this one
        place.column = columns[_within(columns.index(column) + steps, len(columns))].name

    def draw(self) -> None:
        """Scrolls to the cursor, and sends the lines that have changed."""
        place, sheet = self._place, self.sheet
        self._row_of_line = []
        lines = [Text()]
        if place is not None and sheet is not None:
            place.row = _within(place.row, len(sheet))
            if self.size.height:
                lines = self._lines_of_table(place, sheet)
        if not sheet:
            lines += wrapped(self._message, max(_NARROWEST_MESSAGE, self._inner_width))
        if self.has_frame:
            side = (SIDE, FAINT)
            lines = [Text.assemble(side, line, side) for line in padded(lines, self._inner_width, self.size.height)]
        self.set_lines(*lines)

    def _lines_of_table(self, place: Place, sheet: Sheet) -> list[Text]:
        top = self._top_row(place, len(sheet))
        for column in sheet.columns if len(sheet) else ():  # writing these pages may widen the columns
            sheet.text(top, column)
            sheet.text(min(top + self._page_rows, len(sheet)) - 1, column)
        widths, cursor = self._widths(sheet, place), self.column
        assert cursor is not None
        columns = list(widths.of_columns)
        self._first_column = layout.scrolled_to(cursor, widths.of_columns, self._first_column, self._available)
        in_view = self._widths_in_view = layout.in_view(widths.of_columns, self._first_column, self._available)
        painter = RowPainter(
            sheet, place, self._look, cursor, in_view, widths.of_ornaments, self.flagged, self.run_numbers
        )

        while top < place.row and sum(map(painter.height_of, range(top, place.row + 1))) > self._page_rows:
            top += 1
        place.top = top
        rows = range(top, min(top + self._page_rows, len(sheet)))
        pieces = [(row, piece) for row in rows for piece in range(painter.height_of(row))][: self._page_rows]
        self._row_of_line = [row for row, _ in pieces]
        more_on_left = self._first_column > layout.frozen_count(columns)
        heading = painter.heading(self._inner_width, more_on_left, more_on_right=columns[-1] not in in_view)
        return [heading, *(painter.line(row, piece, self._inner_width) for row, piece in pieces)]

    def _top_row(self, place: Place, row_count: int) -> int:
        """The first row in view, after scrolling no further than it takes to show the cursor."""
        top = place.row - self._page_rows // 2 if place.top is None else place.top
        top = max(top, place.row - self._page_rows + 1)
        top = min(top, place.row)
        return _within(top, row_count if place.wraps else row_count - self._page_rows + 1)


def _within(index: int, count: int) -> int:
    return max(0, min(index, count - 1))
