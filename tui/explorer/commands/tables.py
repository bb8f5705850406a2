"""Asking questions of a table: sorting, filtering, grouping, marking, comparing, and choosing what is shown."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from parsers.core.errors import GpulensError
from parsers.core.model.registry import options_of
from parsers.core.model.views import Sort
from tui.explorer.screens import details, prompts
from tui.explorer.screens.dialogs import Page
from tui.explorer.screens.forms import ColumnChooser, SettingsForm
from tui.explorer.state.comparison import Comparison, comparison_with
from tui.explorer.state.log import LogLines
from tui.explorer.state.subjects import Groups, SomeRows

if TYPE_CHECKING:
    from tui.explorer.screens.explorer import Explorer


def sort(screen: Explorer, descending: bool | None) -> None:
    """Sorts by the cursor's column. None sorts down, or up if it is sorted down already."""
    sheet, column = screen.table.sheet, screen.table.column
    if sheet is None or column is None:
        return
    if descending is None:
        descending = sheet.table.sort != Sort(column.name, descending=True)
    screen.place.restart_with(replace(screen.place.query, sort=Sort(column.name, descending)))
    screen.state.place_changed()


def filter_rows(screen: Explorer) -> None:
    prompt = prompts.filter_prompt(screen.state, screen.table.column, screen.filter_by, screen.history["filter"])
    screen.app.push_screen(prompt)


def group(screen: Explorer) -> None:
    subject, column = screen.place.subject, screen.table.column
    if isinstance(subject, Groups):
        screen.tell("These are groups already. Enter opens one, and F then groups its rows.")
    elif isinstance(subject, LogLines):
        screen.tell("A log's lines have no groups. & filters them.")
    elif screen.row_or_complaint() and column:
        screen.state.navigation.enter(SomeRows(Groups(SomeRows(subject, screen.place.query.where), column.name), ()))
        screen.state.place_changed()


def mark(screen: Explorer) -> None:
    if screen.row_or_complaint() and screen.table.sheet:
        screen.place.toggle_mark(screen.table.sheet.place_in_whole(screen.place.row))
        screen.table.action_move(1, 0)
        screen.follow_cursor()


def clear_marks(screen: Explorer) -> None:
    if not screen.place.marks:
        screen.tell("No row is marked. m marks one.")
    screen.place.marks = []
    screen.table.draw()
    screen.follow_cursor()


def show_details(screen: Explorer) -> None:
    sheet, column = screen.table.sheet, screen.table.column
    if screen.row_or_complaint() and sheet and column:
        screen.state.details_task.run(
            work=partial(details.details_page, sheet.table, screen.place.row, column),
            done=lambda content: screen.app.push_screen(Page("Details", content)),
            failed=screen.tell_error,
        )


def choose_columns(screen: Explorer) -> None:
    def apply(columns: tuple[str, ...] | None) -> None:
        if columns is not None:
            screen.place.query = replace(screen.place.query, columns=columns)
            screen.place.hidden = frozenset()
            screen.state.place_changed()

    sheet = screen.table.sheet
    if sheet is not None:
        screen.app.push_screen(ColumnChooser(sheet.whole.columns, [*sheet.columns, *sheet.constants]), apply)


def hide_column(screen: Explorer) -> None:
    sheet, column = screen.table.sheet, screen.table.column
    if sheet is None or column is None or len(sheet.columns) == 1:
        screen.tell("The last column stays.")
        return
    position = sheet.columns.index(column)
    others = [other for other in sheet.columns if other != column]
    screen.place.column = others[min(position, len(others) - 1)].name
    screen.place.hidden |= {column.name}
    screen.state.place_changed()
    screen.tell(f"{column.name} is hidden, also in exports. c brings it back.")


def widen_column(screen: Explorer) -> None:
    column = screen.table.column
    if column is None or column.type.storage != "text":
        screen.tell("Only text is ever cut.")
        return
    screen.place.widened ^= {column.name}
    screen.table.draw()


def settings(screen: Explorer) -> None:
    subject, session = screen.place.subject, screen.state.session
    options = options_of(subject.kind)
    if not options:
        screen.tell("This tab has no settings.")
        return
    this_views_first = sorted(options, key=lambda option: option not in subject.view.options)
    screen.app.push_screen(SettingsForm(this_views_first, session.workspace.options, session.set_options))


def compare_with_row(screen: Explorer) -> None:
    if isinstance(screen.place.subject, Comparison):
        screen.state.navigation.back()
    elif (row := screen.row_or_complaint()) and (sheet := screen.state.rows.sheet):
        try:
            comparison = comparison_with(row, screen.place.subject, screen.state.session.workspace, sheet.table)
        except GpulensError as error:
            screen.tell(str(error))
            return
        screen.state.navigation.enter_comparison(comparison, row, screen.table.column)
    screen.state.place_changed()
