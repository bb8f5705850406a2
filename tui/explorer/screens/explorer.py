"""The explorer's screen: it shows the state, and hands each key to its command."""

import os
from collections import defaultdict
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen

from parsers.core.model.terms import Term
from parsers.core.model.views import Focus, Row
from tui.explorer.commands import moving, tables
from tui.explorer.screens import keys, prompts
from tui.explorer.screens.dialogs import Page, Palette
from tui.explorer.screens.help import help_page
from tui.explorer.state.explorer import ExplorerState
from tui.explorer.state.figures import FigureRequest
from tui.explorer.state.log import LogLines
from tui.explorer.state.navigation import Place
from tui.explorer.state.sheet import Sheet
from tui.explorer.state.startup import Startup
from tui.explorer.state.subjects import ViewSubject
from tui.explorer.themes import LOOKS
from tui.explorer.widgets.chart import ChartPane
from tui.explorer.widgets.footer import FooterBars
from tui.explorer.widgets.header import HeaderBars
from tui.explorer.widgets.split import ChartSize, Split, has_frames, table_part
from tui.explorer.widgets.table import SheetTable
from tui.explorer.widgets.table_pane import TablePane
from tui.text.escaping import explained
from tui.text.styles import ERROR

_PROGRESS_INTERVAL_SECONDS = 0.25
_KEYS_THAT_READ_THE_CHART = {"comma", "full_stop", "plus", "equals_sign", "minus", "z", "Z", "L", "n", "N", "P"}


class Explorer(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.BINDINGS

    def __init__(self, startup: Startup) -> None:
        super().__init__()
        self.look = look = LOOKS[startup.theme]
        self.state: ExplorerState = ExplorerState(startup, display=self)
        self.chart = ChartPane(in_colour=not startup.ascii and "NO_COLOR" not in os.environ)
        self.chart_size = ChartSize.USUAL
        self.history: dict[str, list[str]] = defaultdict(list)  # of each prompt
        self._pane = TablePane(self.state, look)
        self.table = self._pane.table
        self._header = HeaderBars(self.state, look)
        self._footer = FooterBars(self.state, look)

    def compose(self) -> ComposeResult:
        yield self._header
        yield Container(self._pane, self.chart, id="body")
        yield self._footer

    def on_mount(self) -> None:
        self._progress_timer = self.set_interval(_PROGRESS_INTERVAL_SECONDS, self.draw_bars)
        self.table.focus()
        self.table.show(self.place, None, "Reading…")
        self.state.session.start()

    def on_unmount(self) -> None:
        self.state.close()

    def on_resize(self) -> None:
        self.draw_bars()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown) and self._footer.notice:
            self.tell("")
        await super().on_event(event)

    def on_key(self, event: events.Key) -> None:
        """The keys of a view's dials come from its declaration, so they have no bindings."""
        if event.character:
            self.state.session.turn_dials(self.place.subject.view.options, event.character)

    def on_sheet_table_cursor_moved(self) -> None:
        self.state.opening.note_user_moved()
        self.follow_cursor()

    def on_sheet_table_clicked(self, event: SheetTable.Clicked) -> None:
        if event.on_heading:
            tables.sort(self, descending=None)
        else:
            moving.open_row(self)

    def is_ready_for(self, key: str) -> bool:
        if key in _KEYS_THAT_READ_THE_CHART and self.chart.drawing.running:
            return False
        return self.state.is_ready_for(key)

    @property
    def place(self) -> Place:
        return self.state.navigation.here

    @property
    def cursor_row(self) -> Row | None:
        sheet = self.table.sheet
        return sheet.table.row(min(self.place.row, len(sheet) - 1)) if sheet else None

    def row_or_complaint(self) -> Row | None:
        row = self.cursor_row
        if row is None:
            self.tell("There are no rows here.")
        return row

    # Actions

    def action_press(self, name: str) -> None:
        if key := keys.key_named(name, in_a_log=isinstance(self.place.subject, LogLines)):
            key.run(self)
        else:
            self.tell("That key works in a log. Enter leads to one.")

    def action_tab(self, kind: str) -> None:
        self.state.navigation.to_tab(self.state.session.workspace.data(kind))
        self.state.place_changed()

    def action_view(self, name: str) -> None:
        self.state.navigation.to_view(name)
        self.state.place_changed()

    def filter_by(self, terms: tuple[Term, ...]) -> None:
        self.place.restart_with(replace(self.place.query, where=terms))
        self.state.place_changed()

    def show_help(self) -> None:
        view, sheet = self.place.subject.view, self.table.sheet
        self.app.push_screen(Page("Help", help_page(view, view.columns if sheet is None else sheet.whole.columns)))

    def show_palette(self) -> None:
        def run(action: str | None) -> None:
            if action:
                self.call_later(self.run_action, action)

        self.app.push_screen(Palette(keys.palette_entries()), run)

    def ask_for_path(self) -> None:
        self.app.push_screen(prompts.path_prompt(self.state.session.open, self.history["path"]))

    def resize_chart(self, size: ChartSize) -> None:
        self.chart_size = size
        self.follow_cursor()

    # Drawing

    def show_rows(self, sheet: Sheet | None, message: str = "") -> None:
        shown, subject = self.state.rows.shown, self.place.subject
        if self.chart_size is ChartSize.GRID and not (isinstance(subject, ViewSubject) and self.state.kind.grid):
            self.chart_size = ChartSize.USUAL
        self.table.run_numbers = shown.workspace.data(subject.kind).run_numbers if shown else {}
        self._flag_rows()
        self.table.show(self.place, sheet, message)
        self.follow_cursor()

    def show_findings(self) -> None:
        self._flag_rows()
        self.table.draw()
        self.draw_bars()

    def draw_bars(self) -> None:
        width, height = self.size if self.size.width else self.app.size
        self._header.draw(width, height)
        self._footer.draw(width)
        self._arrange_panes(width, height)
        if self.state.progress:
            self._progress_timer.resume()
        else:
            self._progress_timer.pause()

    def tell(self, message: str) -> None:
        self._footer.notice = Text(message)
        self.draw_bars()

    def tell_error(self, error: Exception) -> None:
        self._footer.notice = Text(explained(error), f"bold {ERROR}")
        self.draw_bars()

    def follow_cursor(self) -> None:
        self.draw_bars()
        self.chart.follow(self.place, self._figure_request())

    def _flag_rows(self) -> None:
        subject = self.place.subject
        self.table.flagged = (
            self.state.findings.found.flagged_in(subject.name) if isinstance(subject, ViewSubject) else {}
        )

    def _figure_request(self) -> FigureRequest | None:
        shown, column, row = self.state.rows.shown, self.table.column, self.cursor_row
        if shown is None or column is None or row is None:
            return None
        table, subject = shown.sheet.table, self.place.subject
        focus = Focus(
            shown.workspace.data(subject.kind),
            table.frame,
            min(self.place.row, len(table) - 1),
            row,
            column,
            large=self.chart_size in (ChartSize.FULL, ChartSize.GRID),
            columns=table.sorted_column_first(),
        )
        as_grid = self.chart_size is ChartSize.GRID
        return FigureRequest(subject.view, focus, shown.sheet.whole, tuple(self.place.marks), as_grid)

    def _arrange_panes(self, width: int, height: int) -> None:
        has_frame = has_frames(width, height)
        body = Split(width, max(1, height - len(self._header.lines) - len(self._footer.lines)))
        size = ChartSize.HIDDEN if isinstance(self.place.subject, LogLines) else self.chart_size
        self._pane.draw(width, has_frame)
        part = table_part(body, self.table.sheet, self._pane.lines_around_rows, size)
        if part.width != width:
            self._pane.draw(part.width, has_frame)
        self.set_class(part.width != width, "side-by-side")
        self._pane.styles.width, self._pane.styles.height = part.width, part.height
        self.chart.has_frame = has_frame
        self.chart.display = part != body
