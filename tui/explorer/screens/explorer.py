"""What each key does."""

import glob
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType

from parsers.core.errors import GpulensError
from parsers.core.model.findings import Target
from parsers.core.model.registry import all_tabs, all_views, options_of
from parsers.core.model.terms import equalities, format_terms, parse_terms
from parsers.core.model.views import Row, Sort
from parsers.core.tables.compare import can_compare
from parsers.core.tables.filtering import passing
from parsers.core.tables.query import Query
from tui.explorer.clipboard import copy
from tui.explorer.screens import keys, pages
from tui.explorer.screens.dialogs import Page, Picker, Prompt
from tui.explorer.screens.export_dialog import ExportDialog
from tui.explorer.screens.forms import ColumnChooser, Settings
from tui.explorer.screens.viewer import Viewer
from tui.explorer.state.navigation import Place
from tui.explorer.state.sheet import Sheet
from tui.explorer.state.startup import Startup
from tui.explorer.state.subjects import Comparison, ViewSubject
from tui.export.formats import choose_format, formats_for
from tui.export.saving import Export
from tui.text.escaping import escape_controls, explained, one_line


class Explorer(Viewer):
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    def __init__(self, startup: Startup) -> None:
        super().__init__(startup)
        self._filters: list[str] = []
        self._opened: list[str] = []
        self._leaving = False

    # Getting around

    def action_tab(self, kind: str) -> None:
        self.navigation.to_tab(self.session.workspace.data(kind))
        self.show_place()

    def action_next_tab(self, step: int) -> None:
        kinds = [tab.kind for tab in all_tabs()]
        self.action_tab(kinds[(kinds.index(self.place.subject.kind) + step) % len(kinds)])

    def action_view(self, name: str) -> None:
        self.navigation.to_view(name)
        self.show_place()

    def action_next_view(self, step: int) -> None:
        self.action_view(self.navigation.neighbouring_view(step))

    def action_drill(self) -> None:
        self._with_row(lambda _, row: self._enter((drill := self.place.subject.view.drill) and drill(row)))

    def action_top_finding(self) -> None:
        own = (finding for finding in self.findings if self.place.subject.kind in ("overview", finding["kind"]))
        self._enter(next((finding["evidence"] for finding in own), None))

    def action_back(self, or_quit: bool = False) -> None:
        if self.has_class("chart-full"):
            self.remove_class("chart-full")
            self.follow_cursor()
        elif self.navigation.back():
            self.show_place()
        elif or_quit:
            self._quit()
        elif self.place.query.where:
            self._requery(where=())

    def _quit(self) -> None:
        if self.exporting and not self._leaving:
            self._leaving = True
            self.tell("Quitting when the export is written. q again abandons it.")
        else:
            self.app.exit()

    def action_help(self) -> None:
        self.app.push_screen(Page("Help", pages.help_page(keys.GROUPS, self.place.subject.view)))

    def action_palette(self) -> None:
        choices = {f"view('{name}')": (name, view.help) for name, view in all_views().items()}
        for binding in keys.BINDINGS:
            if isinstance(binding, Binding) and binding.description:
                choices[binding.action] = (binding.description, binding.key_display or binding.key)

        def run(action: str | None) -> None:
            if action:
                self.call_later(self.run_action, action)

        self.app.push_screen(Picker("Views and actions", choices), run)

    def _enter(self, target: Target | None) -> None:
        if target is None:
            self.tell("There is nothing further down here. i shows the row in full.")
        else:
            self.navigation.enter(target)
            self.show_place()

    # Rows and columns

    def action_sort(self, descending: bool | None) -> None:
        def sort(sheet: Sheet) -> None:
            if column := self.table.column:
                flipped = sheet.table.sort != Sort(column.name, descending=True)
                self._requery(sort=Sort(column.name, flipped if descending is None else descending))

        self.with_sheet(sort)

    def action_filter(self) -> None:
        def accept(text: str) -> None:
            terms = parse_terms(text)
            if (sheet := self.table.sheet) is not None:
                passing(replace(sheet.whole, frame=sheet.whole.frame.iloc[:1]), terms)
            self._requery(where=terms)

        def complete(text: str) -> list[str]:
            earlier, space, word = text.rpartition(" ")
            columns = self.table.sheet.whole.columns if self.table.sheet is not None else ()
            return [earlier + space + column.name for column in columns if column.name.startswith(word)]

        current = format_terms(self.place.query.where)
        self.app.push_screen(
            Prompt("Filter", current and f"{current} ", pages.FILTER_HELP, accept, complete, self._filters)
        )

    def action_details(self) -> None:
        def describe(sheet: Sheet, row: Row) -> None:
            position, column = self.place.row, self.table.column or sheet.columns[0]
            self.details_task.run(
                lambda: pages.details_page(sheet.table, position, column),
                lambda content: self.app.push_screen(Page("Details", content)),
                lambda error: self.tell(explained(error), bad=True),
            )

        self._with_row(describe)

    def action_columns(self) -> None:
        def apply(columns: tuple[str, ...] | None) -> None:
            if columns is not None:
                self.place.query = replace(self.place.query, columns=columns)
                self.show_place()

        self.with_sheet(lambda sheet: self.app.push_screen(ColumnChooser(sheet.whole.columns, sheet.columns), apply))

    def action_settings(self) -> None:
        if options := options_of(self.place.subject.kind):
            ordered = sorted(options, key=lambda option: option not in self.place.subject.view.options)
            self.app.push_screen(Settings(ordered, self.session.workspace.options, self.session.set_options))
        else:
            self.tell("This tab has no settings.")

    def on_key(self, event: events.Key) -> None:
        for option in self.place.subject.view.options:
            if option.dial and event.character in (option.dial.down, option.dial.up):
                value = option.value(self.session.workspace.options.get(option.name, option.default))
                self.session.set_options({option.name: f"{option.dial.turned(value, event.character):g}"})

    def _requery(self, **changes: object) -> None:
        self.place.query = replace(self.place.query, **changes)  # type: ignore[arg-type]
        self.place.row = self.place.top = 0
        self.show_place()

    def _with_row(self, action: Callable[[Sheet, Row], object]) -> None:
        self.with_sheet(lambda sheet: len(sheet) and action(sheet, sheet.table.row(self.place.row)))

    # Export

    def action_export(self, name: str) -> None:
        format = choose_format(formats_for(), name, None)
        self.with_sheet(lambda sheet: self._export(self._dialog_for(sheet), Export(sheet.chosen, format)))

    def action_export_dialog(self) -> None:
        first = formats_for()[0]
        self.with_sheet(lambda sheet: self._dialog_for(sheet)(Export(sheet.chosen, first), ""))

    def action_copy_row(self) -> None:
        def as_text(sheet: Sheet, row: Row) -> str:
            values = (row[column.name] for column in sheet.columns)
            return "\t".join("" if value is None else one_line(str(value)) for value in values)

        self._with_row(lambda sheet, row: self.tell(copy(self.app, as_text(sheet, row))))

    def action_copy_command(self) -> None:
        subject, query = self.place.subject, self.place.query
        self.with_sheet(lambda sheet: self.tell(copy(self.app, subject.command(self.session, query, sheet.table))))

    def _export(self, ask_again: Callable[[Export, str], None], export: Export) -> None:
        def done(message: str) -> None:
            self.tell(message)
            if self._leaving and not self.exporting:
                self.app.exit(message=Text(escape_controls(message)))

        def failed(error: Exception) -> None:
            self._leaving = False
            ask_again(export, explained(error))

        self.start_export().run(export.write, done, failed)
        self.tell("")

    def _dialog_for(self, sheet: Sheet) -> Callable[[Export, str], None]:
        """It also opens after a failure, with the cause and the choices that were made."""
        formats, row = formats_for(self.place.subject.view.exports), self.place.row
        rows = {
            "as shown": sheet.chosen,
            "unfiltered": replace(sheet.chosen, frame=sheet.whole.frame),
            "cursor's": replace(sheet.chosen, frame=sheet.table.frame.iloc[row : row + 1]),
        }

        def start(export: Export) -> None:
            order = partial(Query(sort=sheet.table.sort).apply, sheet.whole)
            self._export(ask, replace(export, order=order) if export.table is rows["unfiltered"] else export)

        def ask(export: Export, complaint: str) -> None:
            self.app.push_screen(ExportDialog(export, formats, rows, start, complaint))

        return ask

    # Inputs

    def action_open(self) -> None:
        def complete(text: str) -> list[str]:
            paths = sorted(glob.glob(glob.escape(expanduser(text)) + "*"))  # noqa: PTH111, PTH207 (Path drops a final /)
            return [path + "/" * Path(path).is_dir() for path in paths]

        def accept(text: str) -> None:
            self.session.open(expanduser(text) or ".")  # noqa: PTH111 (Path raises for an unknown user)

        self.app.push_screen(Prompt("Open", "", "A file, folder or archive.", accept, complete, self._opened))

    def action_reload(self) -> None:
        self.session.loader.retry_failures = True
        self.session.reload()

    def action_follow(self) -> None:
        self.session.toggle_following()

    def action_baseline(self) -> None:
        if isinstance(self.place.subject, Comparison):
            self.action_back()
        else:
            self._with_row(self._compare_with)

    def _compare_with(self, sheet: Sheet, row: Row) -> None:
        subject, column = self.place.subject, self.table.column
        if not isinstance(subject, ViewSubject) or subject.kind == "overview" or not can_compare(subject.view):
            self.tell("This view has no key to join two runs on. Try b in another view.")
            return
        comparison = Comparison(subject, row["run"])
        try:
            comparison.other_runs(self.session.workspace.data(subject.kind))
        except GpulensError as error:
            self.tell(str(error))
            return
        gate = subject.view.gate
        measure = column.name if column and column.type.numeric and not column.key else gate and gate.column
        self.navigation.trail.append(Place(comparison, Query(equalities({"column": measure} if measure else {}))))
        self.show_place()

    # Chart

    def action_chart(self, control: str, step: int) -> None:
        self.chart.adjust(control, step)

    def action_chart_size(self) -> None:
        full, hidden = self.has_class("chart-full"), self.has_class("chart-hidden")
        self.set_class(not full and not hidden, "chart-full")
        self.set_class(full, "chart-hidden")
        self.follow_cursor()
