"""The findings that the tab bar counts, that the banner names, and that mark rows."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from parsers.core.model.findings import Rows
from parsers.core.model.registry import home_tab, tab_named, view_named
from parsers.core.model.views import Row
from parsers.core.tables.query import Query
from parsers.core.tables.table import rows_in
from parsers.core.tables.workspace import Workspace
from tui.explorer.state.background import LatestTask
from tui.explorer.state.display import Display
from tui.explorer.state.session import Session

# For some columns of a view, the severity of the rows that have certain texts in them.
FlaggedRows = dict[tuple[str, ...], dict[tuple[str, ...], str]]


@dataclass(frozen=True)
class Findings:
    """Both lists have the worst first."""

    causes: list[Row] = field(default_factory=list)
    all: list[Row] = field(default_factory=list)

    def of_tab(self, kind: str) -> list[Row]:
        """Its own causes, and those of other kinds that explain something in it."""
        tab = tab_named(kind)
        explaining = {(row["job"], row["caused_by"]) for row in self.all if row["caused_by"] and row["kind"] == kind}
        return [cause for cause in self.causes if tab.covers(cause["kind"]) or _as_a_root(cause) in explaining]

    def of_run(self, kind: str, run: str | None) -> list[Row]:
        return self._by_run.get((kind, run), [])

    def flagged_in(self, view: str) -> FlaggedRows:
        """The rows that findings are about: in their evidence, and in the kind's other views with the same keys."""
        flagged: FlaggedRows = defaultdict(dict)
        kind, declared = view_named(view)
        keys = {"run", *(column.name for column in declared.keys)}
        for finding in reversed(self._alarms_with_rows[kind.name]):
            evidence: Rows = finding["evidence"]
            terms = {term.column: term.value for term in evidence.where if term.column == "run"}
            terms |= {term.column: term.value for term in evidence.cursor if term.column}
            if evidence.view == view or keys.issuperset(terms):
                flagged[tuple(map(str, terms))][tuple(terms.values())] = finding["severity"]
        return flagged

    @cached_property
    def _by_run(self) -> dict[tuple[str, str | None], list[Row]]:
        """A finding that another explains is replaced by that root, which may be in another run of its job."""
        roots = {_as_a_root(row): row for row in reversed(self.all) if not row["caused_by"]}
        by_run: dict[tuple[str, str | None], dict[int, Row]] = defaultdict(dict)
        for finding in self.all:
            root = roots.get((finding["job"], finding["caused_by"]), finding)
            of_its_run = by_run[finding["kind"], finding["run"]]
            if root["kind"] != finding["kind"] and id(root) not in of_its_run:
                of_its_run |= {id(root): root, id(finding): finding}  # the root alone says nothing of this tab's rows
            of_its_run[id(root)] = root
        return {run: list(distinct.values()) for run, distinct in by_run.items()}

    @cached_property
    def _alarms_with_rows(self) -> dict[str, list[Row]]:
        by_kind = defaultdict(list)
        for finding in self.all:
            if finding["severity"] != "info" and isinstance(finding["evidence"], Rows) and finding["evidence"].cursor:
                by_kind[finding["kind"]].append(finding)
        return by_kind


def _as_a_root(finding: Row) -> tuple[str, str]:
    return finding["job"], f"{finding['rule']} {finding['subject']}"


class FindingFetcher:
    """Works out the findings in the background, each time that a reading is complete."""

    def __init__(self, session: Session, display: Display) -> None:
        self.found = Findings()  # they stay while newer ones are worked out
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
        return self.task.running and not self.found.causes

    def forget(self) -> None:
        self.found = Findings()

    def catch_up(self) -> None:
        if self._session.reading or not self.outdated:
            return
        workspace = self._session.workspace
        self._asked_of = workspace
        self.task.run(lambda: _findings_of(workspace), self._show, self._display.tell_error)

    def _show(self, findings: Findings) -> None:
        self.found = findings
        self._display.show_findings()


def _findings_of(workspace: Workspace) -> Findings:
    views = (home_tab().causes_view, home_tab().findings_view)
    return Findings(*(list(rows_in(workspace.query(view, Query()).frame)) for view in views))
