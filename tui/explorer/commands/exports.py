"""Handing over: exports, the clipboard, pins and the report."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from tui.explorer.clipboard import copy
from tui.explorer.screens.dialogs import Prompt
from tui.explorer.screens.export_dialog import ExportDialog
from tui.export.saving import Export, ExportChoices, export_choices
from tui.report.contents import ReportPart, rows_around
from tui.report.saving import fresh_report_path, report_destination, save_report
from tui.text.escaping import escape_controls, explained

if TYPE_CHECKING:
    from tui.explorer.screens.explorer import Explorer


def export(screen: Explorer, format_name: str) -> None:
    if choices := _choices(screen):
        _start(screen, choices, choices.as_shown(format_name))


def export_dialog(screen: Explorer) -> None:
    if choices := _choices(screen):
        _open_dialog(screen, choices, choices.proposed())


def copy_row(screen: Explorer) -> None:
    if screen.row_or_complaint() and screen.table.sheet:
        screen.tell(copy(screen.app, screen.table.sheet.tab_separated(screen.place.row)))


def copy_command(screen: Explorer) -> None:
    if screen.table.sheet is not None:
        screen.tell(copy(screen.app, _command(screen)))


def pin(screen: Explorer) -> None:
    sheet, place = screen.table.sheet, screen.place
    if not screen.row_or_complaint() or not sheet:
        return
    rows = rows_around(replace(sheet.table, columns=(*sheet.columns, *sheet.constants)), place.row, place.marks)
    title = " › ".join(
        [place.subject.kind.capitalize(), *(each.subject.label for each in screen.state.navigation.trail)]
    )
    figure, answers = screen.chart.figure, screen.state.rows.shown.answers if screen.state.rows.shown else []
    part = ReportPart(title, answers, rows, len(sheet), [figure] if figure else [], place.controls, _command(screen))

    def accept(note: str) -> None:
        screen.state.pins.append(replace(part, note=note))
        screen.tell(f"Pinned, as number {len(screen.state.pins)}. R writes the report.")

    hint = "A note to go with this table and chart in the report. It may be empty."
    screen.app.push_screen(Prompt("Pin", "", hint, accept, lambda text: [], []))


def report(screen: Explorer) -> None:
    def accept(text: str) -> None:
        path = report_destination(text)
        write = partial(save_report, screen.state.session.workspace, list(screen.state.pins), path)
        screen.state.exports.start(write, done=partial(_written, screen), failed=screen.tell_error)

    hint = "The file to write: .html for a browser, or .md for a ticket."
    screen.app.push_screen(Prompt("Report", str(fresh_report_path()), hint, accept, lambda text: [], []))


def _command(screen: Explorer) -> str:
    sheet, place = screen.table.sheet, screen.place
    assert sheet is not None
    query = place.query
    if place.hidden:
        query = replace(query, columns=tuple(column.name for column in sheet.exported.columns))
    return place.subject.command(screen.state.session, place.subject.flags(query), sheet.table)


def _choices(screen: Explorer) -> ExportChoices | None:
    sheet, place = screen.table.sheet, screen.place
    if sheet is None:
        screen.tell("There are no rows here.")
        return None
    return export_choices(place.subject.view, sheet.whole, sheet.exported, place.row, place.marks)


def _open_dialog(screen: Explorer, choices: ExportChoices, proposed: Export, complaint: str = "") -> None:
    screen.app.push_screen(ExportDialog(choices, proposed, partial(_start, screen, choices), complaint))


def _start(screen: Explorer, choices: ExportChoices, chosen: Export) -> None:
    def ask_again(error: Exception) -> None:
        _open_dialog(screen, choices, chosen, explained(error))

    screen.state.exports.start(chosen.write, done=partial(_written, screen), failed=ask_again)
    screen.tell("")


def _written(screen: Explorer, message: str) -> None:
    screen.tell(message)
    if screen.state.exports.quit_when_done and not screen.state.exports.running:
        screen.app.exit(message=Text(escape_controls(message)))
