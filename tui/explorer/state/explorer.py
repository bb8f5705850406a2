"""The parts of the explorer's state, and how a change in one reaches the others."""

from collections.abc import Collection

from parsers.core.model.figures import Breakdown
from parsers.core.model.registry import all_tabs, home_tab, kind_named, tab_named
from parsers.core.model.views import Kind, Row
from parsers.core.monitor import Monitor
from tui.explorer.state.background import LatestTask
from tui.explorer.state.display import Display
from tui.explorer.state.exports import RunningExports
from tui.explorer.state.findings import FindingFetcher
from tui.explorer.state.navigation import Navigation
from tui.explorer.state.opening import OpeningPhase, OpeningView
from tui.explorer.state.rows import RowFetcher, RowsPhase
from tui.explorer.state.session import Session
from tui.explorer.state.startup import Startup
from tui.report.contents import ReportPart

_VIEW_KEYS = {"v", "V"}
_LEAVING_KEYS = {"q", "escape", "tab", "shift+tab"} | {str(tab.digit) for tab in all_tabs()}
_KEYS_BEFORE_FIRST_ROWS = {"question_mark", "o", "f"}  # help, open and follow

_TOP_FINDING_KEY = "exclamation_mark"


class ExplorerState:
    def __init__(self, startup: Startup, display: Display) -> None:
        self.session = Session(startup, on_change=lambda: display.call_later(self._session_changed))
        self.navigation = Navigation()
        self.opening = OpeningView(self.session, self.navigation)
        self.rows = RowFetcher(self.session, self.navigation, self.opening, display)
        self.findings = FindingFetcher(self.session, display)
        self.exports = RunningExports(display.call_later)
        self.details_task = LatestTask(display.call_later)
        self.search_task = LatestTask(display.call_later)
        self.pins: list[ReportPart] = []
        self._display = display

    @property
    def kind(self) -> Kind:
        return kind_named(self.navigation.here.subject.kind)

    @property
    def findings_at_cursor(self) -> list[Row]:
        """Those of the cursor's run or, where rows have none, of the tab."""
        kind, run = self.navigation.here.subject.kind, self._value_at_cursor("run")
        if run is None or not tab_named(kind).has_runs:
            return self.findings.found.of_tab(kind)
        return self.findings.found.of_run(kind, run)

    @property
    def breakdown_at_cursor(self) -> Breakdown | None:
        """That of the cursor's run or, where rows have none, of the only run."""
        by_run = self.rows.shown.breakdowns if self.rows.shown else {}
        run = self._value_at_cursor("run")
        if run is None and len(by_run) == 1:
            (run,) = by_run
        return by_run.get(run or "")

    @property
    def job_at_cursor(self) -> str | None:
        data = self.session.workspace.data(self.navigation.here.subject.kind)
        run = self._value_at_cursor("run")
        of_run = (data.job_of(file) for file, own in data.runs.items() if own == run)
        return next(of_run, None) or self._value_at_cursor("job")

    def _value_at_cursor(self, name: str) -> str | None:
        sheet = self.rows.sheet
        value = sheet.value(min(self.navigation.here.row, len(sheet) - 1), name) if sheet else None
        return value if isinstance(value, str) else None

    def show_only(self, jobs: Collection[str]) -> None:
        """Scopes every tab, and starts each afresh: its filters and cursors were of other rows."""
        kind = self.navigation.here.subject.kind
        self.session.show_only(jobs)
        self.findings.forget()
        workspace = self.session.workspace
        self.navigation.start_over(workspace.data(kind if kind in workspace.filled_tabs else home_tab().kind))
        self.place_changed()

    def close(self) -> None:
        self.session.close()
        for task in self._tasks:
            task.cancel()

    @property
    def busy(self) -> bool:
        """Whether anything is still to be read, computed or written."""
        if self.session.reading or self.rows.outdated or self.findings.outdated:
            return True
        return any(task.running for task in self._tasks)

    @property
    def progress(self) -> Monitor | None:
        """The monitor of the work that the user is waiting for, if there is any."""
        if self.session.reading:
            return self.session.loader.monitor
        tasks = (*self.exports.tasks, self.details_task, self.search_task, self.rows.task)
        return next((task.monitor for task in tasks if task.running), None)

    def is_ready_for(self, key: str) -> bool:
        """Whether a key can take effect now. It must act on the rows asked for, not on those still on screen."""
        if self.details_task.running:  # the key is meant for the page that is about to open
            return False
        if key in _LEAVING_KEYS:
            return True
        if self._before_first_rows:
            return self._is_ready_before_first_rows(key)
        if key in _VIEW_KEYS and self.navigation.knows_filled_views:
            return True
        if self.search_task.running:
            return False
        if key == _TOP_FINDING_KEY and self.findings.undecided:
            return False
        return self.rows.phase is RowsPhase.SHOWN

    def place_changed(self) -> None:
        """Call this after the user went somewhere, or changed the query."""
        self.opening.note_user_moved()
        self.session.demand(self.navigation.here.subject.kind)
        self.rows.fetch()

    @property
    def _tasks(self) -> list[LatestTask]:
        return [self.details_task, self.search_task, self.rows.task, self.findings.task, *self.exports.tasks]

    @property
    def _before_first_rows(self) -> bool:
        if self.rows.phase is RowsPhase.UNASKED:
            return True
        return self.session.reading and not self.rows.sheet

    def _is_ready_before_first_rows(self, key: str) -> bool:
        if key in _VIEW_KEYS:
            # Which view comes next depends on the tab that the inputs open on.
            return self.opening.phase is OpeningPhase.USER_MOVED
        return key in _KEYS_BEFORE_FIRST_ROWS

    def _session_changed(self) -> None:
        if messages := self.session.take_messages():
            self._display.tell(" ".join(messages))
        place = self.navigation.here
        self.opening.choose()
        if self.navigation.here is not place:
            self.rows.fetch()
        self.rows.catch_up()
        self.findings.catch_up()
        self._display.draw_bars()
