"""The rows of the place where the user is."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from parsers.core.model.figures import Breakdown
from parsers.core.model.registry import kind_named, tab_named
from parsers.core.model.terms import Term
from parsers.core.tables.filtering import nearest_passing
from parsers.core.tables.query import Query
from parsers.core.tables.workspace import Workspace
from parsers.core.words import counted
from tui.explorer.state.background import LatestTask
from tui.explorer.state.display import Display
from tui.explorer.state.navigation import Navigation, Place
from tui.explorer.state.opening import OpeningPhase, OpeningView
from tui.explorer.state.session import Session
from tui.explorer.state.sheet import Sheet, identity
from tui.text.escaping import explained

_MOST_FILES_EXPLAINED = 3  # in the place of an empty table


class RowsPhase(Enum):
    UNASKED = auto()  # the session has not reported yet
    AWAITED = auto()  # other rows were asked for than those on screen
    SHOWN = auto()  # the screen has the rows that were asked for, or a message. Newer data may be on its way.


@dataclass(frozen=True)
class _Request:
    """What to fetch. It copies from the place, which the user may change meanwhile."""

    place: Place
    workspace: Workspace
    query: Query
    row: int
    seek: tuple[Term, ...]
    hidden: frozenset[str]
    marks: dict[int, tuple[Term, ...]]  # those to find again in newer data, by their positions so far


@dataclass(frozen=True)
class FetchedRows:
    place: Place
    workspace: Workspace
    sheet: Sheet
    summary: str  # a few words about the tab's inputs
    answers: list[str]
    caution: str
    breakdowns: Mapping[str, Breakdown]  # by run
    filled_views: list[str]
    moved_marks: dict[int, int | None]
    sought_row: int | None  # the row that the place's `seek` found


class RowFetcher:
    """Computes the current place's rows in the background, and again whenever the session has new data."""

    def __init__(self, session: Session, navigation: Navigation, opening: OpeningView, display: Display) -> None:
        self.phase = RowsPhase.UNASKED
        self.shown: FetchedRows | None = None
        self.task = LatestTask(display.call_later)
        self._session = session
        self._navigation = navigation
        self._opening = opening
        self._display = display
        self._asked_of: Workspace | None = None
        self._asked_while_opening = True
        self._last_preview: Workspace | None = None

    @property
    def sheet(self) -> Sheet | None:
        return self.shown.sheet if self.shown else None

    @property
    def outdated(self) -> bool:
        """Whether the session has data whose rows have not been asked for."""
        return self._asked_of is not self._session.workspace

    def fetch(self) -> None:
        """Asks for the rows of a new place or query. Keys that act on rows wait for them."""
        self.phase = RowsPhase.AWAITED
        self._ask(self._judged_preview() or self._session.workspace)

    def _judged_preview(self) -> Workspace | None:
        """While jobs are being read, the snapshot that was last shown. A newer one has more to judge first."""
        last, newest = self._last_preview, self._session.workspace
        if last is None or (last.options, last.only_jobs) != (newest.options, newest.only_jobs):
            return None
        return last if self._navigation.here.subject.kind in last.filled_tabs else None

    def catch_up(self) -> None:
        """Asks for the same rows from newer data, with the cursor staying on its row.

        Rows that are being computed are finished first, or a busy log would starve the screen.
        """
        if not self.outdated or self.task.running:
            return
        stays_on_top = self._asked_while_opening and self._opening.phase is not OpeningPhase.USER_MOVED
        if self.sheet and not stays_on_top:
            place = self._navigation.here
            place.seek = identity(self.sheet.table, min(place.row, len(self.sheet) - 1))
        self._ask(self._session.workspace)

    def _ask(self, workspace: Workspace) -> None:
        place = self._navigation.here
        marks = {}
        if place.marked_in is not None and place.marks:
            marks = {position: identity(place.marked_in, position) for position in place.marks}
        request = _Request(place, workspace, place.query, place.row, place.seek, place.hidden, marks)
        place.seek = ()
        self._asked_of = request.workspace
        self._asked_while_opening = self._opening.phase is OpeningPhase.CHOOSING
        if place.subject.kind not in request.workspace.filled_tabs:
            self.task.cancel()
            self._show_empty_tab(place.subject.kind)
            return
        if self.shown is None or self.shown.place is not place:
            self.shown = None
            self.phase = RowsPhase.AWAITED
            self._display.show_rows(None)
        self.task.run(
            work=lambda: _fetched(request),
            done=lambda rows: self._take_fetched(rows, request),
            failed=lambda error: self._show(None, explained(error)),
        )
        self._display.draw_bars()

    def _show_empty_tab(self, kind: str) -> None:
        advice = "Still reading." if self._session.reading else "Press o to open some."
        self._show(None, f"Nothing here. This tab shows {kind_named(kind).inputs}. {advice}")

    def _take_fetched(self, rows: FetchedRows, request: _Request) -> None:
        self._last_preview = rows.workspace if rows.workspace.awaits_files else None
        cursor_moved_meanwhile = rows.place.row != request.row
        if rows.sought_row is not None and not cursor_moved_meanwhile:
            rows.place.scroll_with_cursor(rows.sought_row)
        moved = (rows.moved_marks.get(position, position) for position in rows.place.marks)
        rows.place.marks = [position for position in moved if position is not None and position < len(rows.sheet.whole)]
        rows.place.marked_in = rows.sheet.whole
        self._navigation.filled_views[rows.place.subject.kind] = rows.filled_views
        self._show(rows, _why_empty(rows))

    def _show(self, rows: FetchedRows | None, message: str) -> None:
        self.shown = rows
        self._display.show_rows(self.sheet, message)
        self.phase = RowsPhase.SHOWN
        self.catch_up()  # data may have arrived while these rows were computed


def _fetched(request: _Request) -> FetchedRows:
    """Reads records, so it belongs in the background."""
    subject, workspace = request.place.subject, request.workspace
    whole = subject.whole(workspace, request.query)
    sheet = Sheet(whole, request.query, request.hidden)
    data = workspace.data(subject.kind)
    marks = {} if whole is request.place.marked_in else request.marks
    return FetchedRows(
        place=request.place,
        workspace=workspace,
        sheet=sheet,
        summary=_summary(workspace, subject.kind),
        answers=subject.answers(workspace, request.query),
        caution=subject.caution(workspace),
        breakdowns=data.derived(data.kind.breakdowns),
        filled_views=[view.name for view in data.kind.views if view.has_rows(data)],
        moved_marks={position: nearest_passing(whole, terms, position) for position, terms in marks.items()},
        sought_row=nearest_passing(sheet.table, request.seek, request.row) if request.seek else None,
    )


def _summary(workspace: Workspace, kind: str) -> str:
    """`212 files`, `3 runs`, or a single run's name and what its kind says of it."""
    data = workspace.data(kind)
    if not tab_named(kind).has_runs:
        jobs = len(set(data.jobs.values()))
        return " · ".join([counted(jobs, "job"), counted(len(data.runs), "file")])
    runs = set(data.runs.values())
    if not runs:
        return ""
    if len(runs) > 1:
        return counted(len(runs), "run")
    name = runs.pop().rpartition("/")[2].strip(".")
    return " · ".join(filter(None, (name, data.kind.summary(data))))


def _why_empty(rows: FetchedRows) -> str:
    """What the table says if it has no rows."""
    subject = rows.place.subject
    if subject.kind in rows.workspace.kinds:
        results = rows.workspace.data(subject.kind).results
        if not any(result.records for result in results):
            return "\n".join(f"{result.source.name}: {result.detail}" for result in results[:_MOST_FILES_EXPLAINED])
    if len(rows.sheet.whole):
        return "No row passes the filter: / changes it."
    return subject.view.empty or "No rows."
