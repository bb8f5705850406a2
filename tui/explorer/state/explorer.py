"""The parts of the explorer's state, and how a change in one reaches the others."""

from parsers.core.model.registry import all_tabs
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
        self._display = display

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
        tasks = (*self.exports.tasks, self.details_task, self.rows.task)
        return next((task.monitor for task in tasks if task.running), None)

    def is_ready_for(self, key: str) -> bool:
        """Whether a key can take effect now. It must act on the rows asked for, not on those still on screen."""
        if key in _LEAVING_KEYS:
            return True
        if self._before_first_rows:
            return self._is_ready_before_first_rows(key)
        if key in _VIEW_KEYS:
            return True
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
        return [self.details_task, self.rows.task, self.findings.task, *self.exports.tasks]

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
        if self.session.messages:
            self._display.tell(self.session.messages.pop(0))
        place = self.navigation.here
        self.opening.choose()
        if self.navigation.here is not place:
            self.rows.fetch()
        self.rows.catch_up()
        self.findings.catch_up()
        self._display.draw_bars()
