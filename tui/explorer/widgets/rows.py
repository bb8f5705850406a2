"""How a table's heading and rows look."""

from collections.abc import Mapping
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.style import Style
from rich.text import Text

from parsers.core.model.columns import Column
from parsers.core.tables.excerpt import spans_matching
from tui.explorer.state.findings import FlaggedRows
from tui.explorer.state.navigation import Place
from tui.explorer.state.sheet import Sheet
from tui.explorer.themes import Look
from tui.explorer.widgets.layout import GAP
from tui.text.styles import ACCENT, FAINT, SIGNS, series_colour

GUTTER = 2  # for a mark or a finding's sign, and a space
_MARK = ("●", f"bold {ACCENT}")
_FOUND = f"reverse {ACCENT}"
_MOST_WRAPPED_LINES = 40


@dataclass(frozen=True)
class RowPainter:
    sheet: Sheet
    place: Place
    look: Look
    cursor: Column
    widths: Mapping[Column, int]  # of the columns in view
    ornament_widths: Mapping[Column, int]
    flagged: FlaggedRows
    run_numbers: Mapping[str, int]

    def heading(self, width: int, more_on_left: bool, more_on_right: bool) -> Text:
        line = Text("‹ " if more_on_left else "  ")
        for column, whole_width in self.widths.items():
            text = self.sheet.headings[column]
            cell = Text(self._with_ornament(column, _cell(text, column, self._text_width(column)), ""))
            if column == self.cursor:
                cell.highlight_words([cell.plain.strip()], f"underline {ACCENT}")
            cell.truncate(whole_width, pad=True)
            line += cell + Text(" " * GAP)
        line.truncate(max(0, width - 1), pad=True)
        line.append("›" if more_on_right else " ")
        line.stylize_before(self.look.heading)
        return line

    def height_of(self, row: int) -> int:
        return len(self._pieces_of_last_text(row)) if self.place.wraps else 1

    def line(self, row: int, piece: int, width: int) -> Text:
        """`piece` counts the lines of a row that is wrapped."""
        has_cursor = row == self.place.row
        in_colour = not (has_cursor and self.look.cursor_hides_colours)
        severity, flagged_names = self._finding_about(row)
        symbol, style = self._sign(row, severity) if piece == 0 else (" ", "")
        line = Text.assemble((symbol, style if in_colour else ""), " ")
        for column in self.widths:
            cell = Text(self._text(row, column, piece))
            if in_colour:
                cell.stylize(SIGNS[severity].style if column.name in flagged_names else self._style(row, column))
            if self.place.search and column.type.look == "prose":
                for span in spans_matching(cell.plain, self.place.search):
                    cell.stylize(_FOUND if in_colour else Style(reverse=False), *span)
            if has_cursor and column == self.cursor and column.type.look != "prose":
                cell.stylize_before(self.look.cursor_cell)
            line += self._decorated(row, column, cell)
            line.append(" " * GAP)
        line.truncate(width, pad=True)
        if has_cursor:
            line.stylize_before(self.look.cursor_row)
        return line

    def _sign(self, row: int, severity: str) -> tuple[str, str]:
        if self.place.marks and self.sheet.place_in_whole(row) in self.place.marks:
            return _MARK
        return SIGNS.get(severity, (" ", ""))

    def _finding_about(self, row: int) -> tuple[str, tuple[str, ...]]:
        """The severity of a finding about the row, if there is one, and the columns that it names."""
        for names, severities in self.flagged.items():
            if severity := severities.get(tuple(str(self.sheet.value(row, name)) for name in names)):
                return severity, tuple(name for name in names if name != "run")[:1]
        is_declared = any(column.name == "severity" for column in self.sheet.table.columns)
        own = None if is_declared else self.sheet.value(row, "severity")
        return own if isinstance(own, str) else "", ()

    def _text(self, row: int, column: Column, piece: int) -> str:
        text = self.sheet.text(row, column)
        is_last = column == self.sheet.columns[-1]
        if self.place.wraps and is_last:
            text = self._pieces_of_last_text(row)[piece]
        elif piece:
            text = ""
        elif self.place.shift and is_last:
            text = f"…{text[self.place.shift :]}"
        return _cell(text, column, self._text_width(column))

    def _pieces_of_last_text(self, row: int) -> list[str]:
        column = self.sheet.columns[-1]
        pieces = chop_cells(self.sheet.text(row, column), max(2, self.widths.get(column, 0)))
        return pieces[:_MOST_WRAPPED_LINES] or [""]

    def _text_width(self, column: Column) -> int:
        ornament = self.ornament_widths.get(column)
        return self.widths[column] - (ornament + 1 if ornament else 0)

    def _with_ornament(self, column: Column, text: str, ornament: str) -> str:
        if column.trend and column in self.ornament_widths:
            return f"{ornament.ljust(self.ornament_widths[column])} {text}"
        return text

    def _decorated(self, row: int, column: Column, cell: Text) -> Text:
        """A sparkline leads up to its number, and a bar starts from it."""
        if column not in self.ornament_widths:
            return cell
        text = self.sheet.ornaments[column].text(row, self.ornament_widths[column])
        ornament = (text, Style(color=self._run_colour(row) if column.trend else ACCENT, reverse=False))
        return Text.assemble(ornament, " ", cell) if column.trend else Text.assemble(cell, " ", ornament)

    def _run_colour(self, row: int) -> str:
        return series_colour(self.run_numbers.get(self.sheet.value(row, "run"), 0))

    def _style(self, row: int, column: Column) -> str:
        if column.order:
            sign = SIGNS.get(self.sheet.value(row, column.name))
            return sign.style if sign else ""
        if column.name == "run":
            return self._run_colour(row) if len(self.run_numbers) > 1 else FAINT
        return FAINT if column.name == "line" else ""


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
        case "symbol":
            return width // 3
        case _:
            return width // 2
