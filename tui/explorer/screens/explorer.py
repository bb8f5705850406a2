"""The explorer's screen: it shows the state, and turns keys into changes of it."""

from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen

from parsers.core.errors import GpulensError
from parsers.core.model.findings import Target
from parsers.core.model.registry import options_of
from parsers.core.model.terms import Term
from parsers.core.model.views import Focus, Row, Sort
from tui.explorer.clipboard import copy
from tui.explorer.screens import keys, pages, prompts
from tui.explorer.screens.dialogs import Page, Picker
from tui.explorer.screens.export_dialog import ExportDialog
from tui.explorer.screens.forms import ColumnChooser, SettingsForm
from tui.explorer.state.explorer import ExplorerState
from tui.explorer.state.navigation import Place
from tui.explorer.state.sheet import Sheet
from tui.explorer.state.startup import Startup
from tui.explorer.state.subjects import Comparison, comparison_with
from tui.explorer.widgets.chart import ChartPane
from tui.explorer.widgets.footer import FooterBars
from tui.explorer.widgets.header import HeaderBars
from tui.explorer.widgets.table import SheetTable
from tui.export.saving import Export, ExportChoices, export_choices
from tui.text.escaping import escape_controls, explained

_WIDE_COLUMNS = 150  # from here the chart stands beside the table
_LEAST_TABLE_LINES = 5
_PROGRESS_INTERVAL_SECONDS = 0.25


class ChartSize(Enum):
    USUAL = auto()
    FULL = auto()
    HIDDEN = auto()


_NEXT_CHART_SIZE = {
    ChartSize.USUAL: ChartSize.FULL,
    ChartSize.FULL: ChartSize.HIDDEN,
    ChartSize.HIDDEN: ChartSize.USUAL,
}


class Explorer(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    def __init__(self, startup: Startup) -> None:
        super().__init__()
        self.state = ExplorerState(startup, display=self)
        self.table = SheetTable()
        self.chart = ChartPane()
        self._header = HeaderBars(self.state)
        self._footer = FooterBars(self.state)
        self._chart_size = ChartSize.USUAL
        self._filter_history: list[str] = []
        self._path_history: list[str] = []

    def compose(self) -> ComposeResult:
        yield self._header
        yield Container(self.table, self.chart, id="body")
        yield self._footer

    def on_mount(self) -> None:
        self._progress_timer = self.set_interval(_PROGRESS_INTERVAL_SECONDS, self.draw_bars)
        self.table.focus()
        self.table.show(self.place, None, "Reading…")
        self.state.session.start()

    def on_unmount(self) -> None:
        self.state.close()

    def on_resize(self) -> None:
        self._arrange_panes()
        self.draw_bars()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and self._footer.notice:
            self.tell("")
        await super().on_event(event)

    def on_sheet_table_cursor_moved(self) -> None:
        self.state.opening.note_user_moved()
        self._follow_cursor()

    def is_ready_for(self, key: str) -> bool:
        return self.state.is_ready_for(key)

    @property
    def place(self) -> Place:
        return self.state.navigation.here

    @property
    def cursor_row(self) -> Row | None:
        sheet = self.table.sheet
        return sheet.table.row(self.place.row) if sheet else None

    # Drawing

    def show_rows(self, sheet: Sheet | None, message: str = "") -> None:
        self.table.show(self.place, sheet, message)
        if sheet is not None:
            self._arrange_panes()
        self._follow_cursor()

    def draw_bars(self) -> None:
        width = self.size.width or self.app.size.width
        self._header.draw(width)
        self._footer.draw(width)
        if self.state.progress:
            self._progress_timer.resume()
        else:
            self._progress_timer.pause()

    def tell(self, message: str) -> None:
        self._footer.notice = Text(message)
        self.draw_bars()

    def tell_error(self, error: Exception) -> None:
        self._footer.notice = Text(explained(error), "bold red")
        self.draw_bars()

    def _follow_cursor(self) -> None:
        self.chart.follow(self.place, self._chart_focus())
        self.draw_bars()

    def _chart_focus(self) -> Focus | None:
        shown, column = self.state.rows.shown, self.table.column
        if shown is None or column is None or not len(shown.sheet):
            return None
        table = shown.sheet.table
        data = shown.workspace.data(self.place.subject.kind)
        position = min(self.place.row, len(table) - 1)
        large = self._chart_size is ChartSize.FULL
        return Focus(data, table.frame, position, table.row(position), column, large=large)

    def _arrange_panes(self) -> None:
        columns = self.place.subject.view.columns
        has_sentences = any(column.type.look == "prose" and not column.hidden for column in columns)
        self.set_class(has_sentences, "sentences")
        self.set_class(self.size.width >= _WIDE_COLUMNS and not has_sentences, "wide")
        if self.table.sheet and not has_sentences:
            # A short table keeps its rows, its header and a blank line, and leaves the rest to the chart.
            self.table.styles.max_height = max(len(self.table.sheet) + 2, _LEAST_TABLE_LINES)
        else:
            self.table.styles.max_height = None

    # Getting around

    def action_tab(self, kind: str) -> None:
        self.state.navigation.to_tab(self.state.session.workspace.data(kind))
        self.state.place_changed()

    def action_next_tab(self, step: int) -> None:
        self.action_tab(self.state.navigation.neighbouring_tab(step))

    def action_view(self, name: str) -> None:
        self.state.navigation.to_view(name)
        self.state.place_changed()

    def action_next_view(self, step: int) -> None:
        self.action_view(self.state.navigation.neighbouring_view(step))

    def action_drill(self) -> None:
        row, drill = self.cursor_row, self.place.subject.view.drill
        if row is not None:
            self._enter(drill(row) if drill else None)

    def action_top_finding(self) -> None:
        finding = self.state.findings.worst_for(self.place.subject.kind)
        self._enter(finding["evidence"] if finding else None)

    def action_back(self, or_quit: bool = False) -> None:
        if self._chart_size is ChartSize.FULL:
            self._resize_chart(ChartSize.USUAL)
        elif self.state.navigation.can_go_back:
            self.state.navigation.back()
            self.state.place_changed()
        elif or_quit:
            self._quit()
        elif self.place.query.where:
            self._filter_by(())

    def action_help(self) -> None:
        self.app.push_screen(Page("Help", pages.help_page(self.place.subject.view)))

    def action_palette(self) -> None:
        def run(action: str | None) -> None:
            if action:
                self.call_later(self.run_action, action)

        self.app.push_screen(Picker("Views and actions", keys.palette_entries()), run)

    def _enter(self, target: Target | None) -> None:
        if target is None:
            self.tell("There is nothing further down here. i shows the row in full.")
            return
        self.state.navigation.enter(target)
        self.state.place_changed()

    def _quit(self) -> None:
        exports = self.state.exports
        if exports.running and not exports.quit_when_done:
            exports.quit_when_done = True
            self.tell("Quitting when the export is written. q again abandons it.")
        else:
            self.app.exit()

    # Rows and columns

    def action_sort(self, descending: bool | None) -> None:
        """Sorts by the cursor's column. None sorts down, or up if it is sorted down already."""
        sheet, column = self.table.sheet, self.table.column
        if sheet is None or column is None:
            return
        if descending is None:
            descending = sheet.table.sort != Sort(column.name, descending=True)
        self.place.restart_with(replace(self.place.query, sort=Sort(column.name, descending)))
        self.state.place_changed()

    def action_filter(self) -> None:
        self.app.push_screen(prompts.filter_prompt(self.state, self._filter_by, self._filter_history))

    def action_details(self) -> None:
        sheet, column = self.table.sheet, self.table.column
        if not sheet or column is None:
            return
        self.state.details_task.run(
            work=partial(pages.details_page, sheet.table, self.place.row, column),
            done=lambda content: self.app.push_screen(Page("Details", content)),
            failed=self.tell_error,
        )

    def action_columns(self) -> None:
        def apply(columns: tuple[str, ...] | None) -> None:
            if columns is not None:
                self.place.query = replace(self.place.query, columns=columns)
                self.state.place_changed()

        sheet = self.table.sheet
        if sheet is not None:
            self.app.push_screen(ColumnChooser(sheet.whole.columns, sheet.columns), apply)

    def action_settings(self) -> None:
        subject, session = self.place.subject, self.state.session
        options = options_of(subject.kind)
        if not options:
            self.tell("This tab has no settings.")
            return
        this_views_first = sorted(options, key=lambda option: option not in subject.view.options)
        self.app.push_screen(SettingsForm(this_views_first, session.workspace.options, session.set_options))

    def on_key(self, event: events.Key) -> None:
        """The keys of a view's dials come from its declaration, so they have no bindings."""
        if event.character:
            self.state.session.turn_dials(self.place.subject.view.options, event.character)

    def _filter_by(self, terms: tuple[Term, ...]) -> None:
        self.place.restart_with(replace(self.place.query, where=terms))
        self.state.place_changed()

    # Export

    def action_export(self, format_name: str) -> None:
        if choices := self._export_choices():
            self._start_export(choices, choices.as_shown(format_name))

    def action_export_dialog(self) -> None:
        if choices := self._export_choices():
            self._open_export_dialog(choices, choices.as_shown())

    def action_copy_row(self) -> None:
        if sheet := self.table.sheet:
            self.tell(copy(self.app, sheet.tab_separated(self.place.row)))

    def action_copy_command(self) -> None:
        sheet = self.table.sheet
        if sheet is not None:
            command = self.place.subject.command(self.state.session, self.place.query, sheet.table)
            self.tell(copy(self.app, command))

    def _export_choices(self) -> ExportChoices | None:
        sheet = self.table.sheet
        if sheet is None:
            return None
        return export_choices(self.place.subject.view, sheet.whole, sheet.exported, self.place.row)

    def _open_export_dialog(self, choices: ExportChoices, export: Export, complaint: str = "") -> None:
        self.app.push_screen(ExportDialog(choices, export, partial(self._start_export, choices), complaint))

    def _start_export(self, choices: ExportChoices, export: Export) -> None:
        def ask_again(error: Exception) -> None:
            self._open_export_dialog(choices, export, explained(error))

        self.state.exports.start(export, done=self._export_written, failed=ask_again)
        self.tell("")

    def _export_written(self, message: str) -> None:
        self.tell(message)
        if self.state.exports.quit_when_done and not self.state.exports.running:
            self.app.exit(message=Text(escape_controls(message)))

    # Inputs

    def action_open(self) -> None:
        self.app.push_screen(prompts.path_prompt(self.state.session.open, self._path_history))

    def action_reload(self) -> None:
        self.state.session.retry_and_reload()

    def action_follow(self) -> None:
        self.state.session.toggle_following()

    def action_baseline(self) -> None:
        if isinstance(self.place.subject, Comparison):
            self.action_back()
            return
        row = self.cursor_row
        if row is None:
            return
        try:
            comparison = comparison_with(row, self.place.subject, self.state.session.workspace)
        except GpulensError as error:
            self.tell(str(error))
            return
        self.state.navigation.enter_comparison(comparison, self.table.column)
        self.state.place_changed()

    # Chart

    def action_chart(self, control: str, step: int) -> None:
        self.chart.adjust(control, step)

    def action_chart_size(self) -> None:
        self._resize_chart(_NEXT_CHART_SIZE[self._chart_size])

    def _resize_chart(self, size: ChartSize) -> None:
        self._chart_size = size
        self.set_class(size is ChartSize.FULL, "chart-full")
        self.set_class(size is ChartSize.HIDDEN, "chart-hidden")
        self._follow_cursor()
