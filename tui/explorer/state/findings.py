"""The root causes that the tab bar counts and that `!` opens."""

from parsers.core.model.registry import home_tab, tab_named
from parsers.core.model.views import Row
from parsers.core.tables.query import Query
from parsers.core.tables.table import rows_in
from parsers.core.tables.workspace import Workspace
from tui.explorer.state.background import LatestTask
from tui.explorer.state.display import Display
from tui.explorer.state.session import Session


class FindingFetcher:
    """Works out the findings in the background, each time that a reading is complete."""

    def __init__(self, session: Session, display: Display) -> None:
        self.found: list[Row] = []  # worst first; they stay while newer ones are worked out
        self.task = LatestTask(display.call_later, one_at_a_time=True)
        self._session = session
        self._display = display
        self._asked_of: Workspace | None = None

    @property
    def outdated(self) -> bool:
        """Whether the session has data whose findings have not been asked for."""
        return self._asked_of is not self._session.workspace

    @property
    def undecided(self) -> bool:
        """Whether it is too early to say that there is no finding."""
        if self._asked_of is None:
            return True
        return self.task.running and not self.found

    def worst_for(self, kind: str) -> Row | None:
        tab = tab_named(kind)
        return next((finding for finding in self.found if tab.covers(finding["kind"])), None)

    def catch_up(self) -> None:
        if self._session.reading or not self.outdated:
            return
        workspace = self._session.workspace
        self._asked_of = workspace
        self.task.run(lambda: _findings_of(workspace), self._show, self._display.tell_error)

    def _show(self, findings: list[Row]) -> None:
        self.found = findings
        self._display.draw_bars()


def _findings_of(workspace: Workspace) -> list[Row]:
    table = workspace.query(home_tab().causes_view, Query())
    return list(rows_in(table.frame))
