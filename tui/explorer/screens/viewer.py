"""Keeps the screen in step with the session and the user's place. What the keys do is in explorer.py."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen

from parsers.core.model.registry import all_tabs, kind_named
from parsers.core.model.views import Focus, Row
from parsers.core.tables.query import Query
from parsers.core.tables.table import rows_in
from parsers.core.tables.workspace import Workspace
from tui.charts.canvas import wrapped
from tui.explorer.state.background import LatestTask
from tui.explorer.state.navigation import Navigation, Place
from tui.explorer.state.session import Session
from tui.explorer.state.sheet import Sheet
from tui.explorer.state.startup import Startup
from tui.explorer.widgets import bars
from tui.explorer.widgets.chart import ChartPane
from tui.explorer.widgets.chrome import Chrome, summary_of
from tui.explorer.widgets.lines import TextLines
from tui.explorer.widgets.table import SheetTable
from tui.text.escaping import explained

_WIDE = 150  # from here the chart stands beside the table
_NOTICE_LINES = 6
_LEAVING_KEYS = {*(str(tab.digit) for tab in all_tabs()), *"qvV", "escape", "tab", "shift+tab"}
_KEYS_WITHOUT_ROWS = {"question_mark", "o", "f"}


@dataclass(frozen=True)
class _Shown:
    place: Place
    workspace: Workspace
    sheet: Sheet
    summary: str
    caution: str


class Viewer(Screen[None]):
    def __init__(self, startup: Startup) -> None:
        super().__init__()
        self.session = Session(startup, lambda: self.call_later(self._session_changed))
        self.navigation = Navigation()
        self.table, self.chart = SheetTable(), ChartPane()
        self.findings: list[Row] = []
        self.details_task = LatestTask(self.call_later)  # a page of details
        self._exports: list[LatestTask] = []
        self._awaited = False  # the user asked for other rows than those on screen
        self._rows, self._judging = LatestTask(self.call_later), LatestTask(self.call_later, one_at_a_time=True)
        self._header, self._footer = TextLines("header"), TextLines("footer")
        self._shown: _Shown | None = None
        self._asked_of: Workspace | None = None
        self._judged: Workspace | None = None
        self._notice = Text()
        self._user_took_over = False
        self._started = False  # the first complete reading has chosen the tab

    def compose(self) -> ComposeResult:
        yield self._header
        yield Container(self.table, self.chart, id="body")
        yield self._footer

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.25, self._draw_chrome)

        self.table.focus()
        self.table.show(self.place, None, "Reading…")
        self.session.start()

    def on_unmount(self) -> None:
        self.session.close()
        for work in (self.details_task, self._rows, self._judging, *self._exports):
            work.cancel()

    def on_resize(self) -> None:
        self._arrange()
        self._draw_chrome()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and self._notice:
            self.tell("")
        await super().on_event(event)

    def on_sheet_table_cursor_moved(self) -> None:
        self._user_took_over = True
        self.follow_cursor()

    @property
    def place(self) -> Place:
        return self.navigation.here

    @property
    def busy(self) -> bool:
        works = (self._rows, self._judging, self.details_task, self.chart.drawing, *self._exports)
        stale = self._asked_of is not self.session.workspace or self._judged is not self.session.workspace
        return self.session.reading or stale or any(work.monitor for work in works)

    @property
    def exporting(self) -> bool:
        return any(export.monitor for export in self._exports)

    def start_export(self) -> LatestTask:
        """Each has its own, since no later key may cancel it."""
        self._exports = [*(export for export in self._exports if export.monitor), LatestTask(self.call_later)]
        return self._exports[-1]

    def is_ready_for(self, key: str) -> bool:
        """A key acts on the rows that were asked for, not on those still on screen. Leaving needs no rows."""
        if self._asked_of is None or (self.session.reading and not self.table.sheet):
            # Which view comes next depends on the tab that the inputs open on.
            return key in _KEYS_WITHOUT_ROWS or (key in _LEAVING_KEYS and (self._user_took_over or key not in "vV"))
        if key in _LEAVING_KEYS:
            return True
        unjudged = self._judged is None or (self._judging.monitor is not None and not self.findings)
        return not self._awaited and not (key == "exclamation_mark" and unjudged)

    def with_sheet(self, action: Callable[[Sheet], object]) -> None:
        if self.table.sheet is not None:
            action(self.table.sheet)

    def tell(self, message: str, bad: bool = False) -> None:
        """Until the next key."""
        self._notice = Text(message, "bold red" if bad else "")
        self._draw_chrome()

    def show_place(self) -> None:
        """After the user went somewhere, or changed the query."""
        self._user_took_over = self._awaited = True
        self.session.demand(self.place.subject.kind)
        self._ask_for_rows()

    def follow_cursor(self) -> None:
        shown, column, focus = self._shown, self.table.column, None
        if shown and column and len(shown.sheet):
            table, data = shown.sheet.table, shown.workspace.data(self.place.subject.kind)
            row = min(self.place.row, len(table) - 1)
            focus = Focus(data, table.frame, row, table.row(row), column, large=self.has_class("chart-full"))
        self.chart.follow(self.place, focus)
        self._draw_chrome()

    def _session_changed(self) -> None:
        session = self.session
        if session.messages:
            self.tell(session.messages.pop(0))
        if not self._user_took_over and not self._started:
            self._go_to_start()
            self._started = not session.reading and bool(session.workspace.kinds)
        self._catch_up()
        if not session.reading and self._judged is not session.workspace:
            workspace = self._judged = session.workspace
            self._judging.run(
                lambda: list(rows_in(workspace.query("overview.findings", Query()).frame)),
                self._show_findings,
                lambda error: self.tell(explained(error), bad=True),
            )
        self._draw_chrome()

    def _go_to_start(self) -> None:
        """One kind opens on its tab, several on the overview. A verdict waits until every file is read."""
        before, kinds = self.place, self.session.workspace.kinds
        if len(kinds) == 1:
            self.navigation.to_tab(self.session.workspace.data(kinds[0]))
            if not self.session.reading:
                self.session.demand(kinds[0])
        else:
            view = "overview.findings" if kinds and not self.session.reading else "overview.files"
            self.navigation.to_view(view, chosen=False)
        if self.place is not before:
            self._ask_for_rows()

    def _catch_up(self) -> None:
        """New data never cancels the rows being computed, or a busy log would starve the screen."""
        if self._asked_of is self.session.workspace or self._rows.monitor:
            return
        sheet = self.table.sheet
        if sheet and (self._user_took_over or self._started):
            self.place.seek = sheet.identity(self.place.row)
        self._ask_for_rows()

    def _show_findings(self, findings: list[Row]) -> None:
        self.findings = findings
        self._draw_chrome()

    def _ask_for_rows(self) -> None:
        place, workspace = self.place, self.session.workspace
        query, seek, row, kind = place.query, place.seek, place.row, place.subject.kind
        self._asked_of, place.seek = workspace, ()
        if kind not in ("overview", *workspace.kinds):
            self._rows.cancel()
            advice = "Still reading." if self.session.reading else "Press o to open some."
            self._show_message(f"Nothing here. This tab shows {kind_named(kind).inputs}. {advice}")
            return
        if not self._shown or self._shown.place is not place:
            self._shown, self._awaited = None, True
            self.table.show(place, None)
            self.follow_cursor()

        def work() -> tuple[_Shown, int | None]:
            sheet = Sheet(place.subject.whole(workspace, query), query)
            shown = _Shown(place, workspace, sheet, summary_of(workspace, kind), place.subject.caution(workspace))
            return shown, sheet.find(seek, near=row) if seek else None

        def done(result: tuple[_Shown, int | None]) -> None:
            self._shown, found = result
            if found is not None and place.row == row:
                place.row, place.top = found, None if place.top is None else place.top + found - row
            self._show_rows(self._shown)

        self._rows.run(work, done, lambda error: self._show_message(explained(error)))
        self._draw_chrome()

    def _show_rows(self, shown: _Shown) -> None:
        view = self.place.subject.view
        empty = "No row passes the filter: / changes it." if len(shown.sheet.whole) else view.empty or "No rows."
        results = shown.workspace.data(self.place.subject.kind).results
        if self.place.subject.kind != "overview" and not any(result.records for result in results):
            empty = "\n".join(f"{result.source.name}: {result.detail}" for result in results[:3])
        self.table.show(self.place, shown.sheet, empty)
        self._arrange()
        self._go_on()

    def _show_message(self, message: str) -> None:
        self._shown = None
        self.table.show(self.place, None, message)
        self._go_on()

    def _go_on(self) -> None:
        self.follow_cursor()
        self._awaited = False
        self._catch_up()

    def _arrange(self) -> None:
        sentences = any(column.type.look == "prose" and not column.hidden for column in self.place.subject.view.columns)
        self.set_class(self.size.width >= _WIDE and not sentences, "wide")
        self.set_class(sentences, "sentences")
        # A short table leaves its room to the chart.
        rows = len(self.table.sheet or ())
        self.table.styles.max_height = max(rows + 2, 5) if rows and not sentences else None

    def _draw_chrome(self) -> None:
        width, shown = self.size.width or self.app.size.width, self._shown
        chrome = Chrome(self.session, self.navigation, self.findings, width)
        header = chrome.header(shown.summary if shown else "", shown.caution if shown else "")
        running = (work.monitor for work in (*self._exports, self.details_task, self._rows) if work.monitor)
        monitor = self.session.loader.monitor if self.session.reading else next(running, None)
        slow = monitor is not None and (self.session.reading or monitor.seconds > 0.2)
        notice = [Text(line.plain, self._notice.style) for line in wrapped(self._notice.plain, width)]
        footer = [*notice[:_NOTICE_LINES], chrome.status(self.table.sheet, bars.progress(monitor) if slow else "")]
        for widget, lines in ((self._header, header), (self._footer, footer)):
            if len(lines) != len(widget.lines):
                widget.styles.height = len(lines)
            widget.set_lines(*lines)
        self._ticker.resume() if monitor else self._ticker.pause()
