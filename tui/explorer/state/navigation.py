"""Where the user is, and the way back."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from parsers.core.model.columns import Column
from parsers.core.model.findings import Rows, Target
from parsers.core.model.registry import all_tabs, home_tab, kind_named
from parsers.core.model.terms import Term, equalities
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from tui.charts import Controls
from tui.explorer.state.comparison import Comparison
from tui.explorer.state.log import TEXT_COLUMN, LogLines
from tui.explorer.state.subjects import SomeRows, Subject, ViewSubject
from tui.explorer.state.timeline import TimelineCursor


@dataclass(eq=False)
class Place:
    """A table as the user left it."""

    subject: Subject
    query: Query = field(default_factory=Query)
    row: int = 0  # the cursor's
    column: str | None = None  # the cursor's; None until the user moves it
    top: int | None = None  # the first row in view; None centres the cursor
    shift: int = 0  # characters scrolled past in a last column of sentences
    seek: tuple[Term, ...] = ()  # where the cursor goes once the rows are there
    chart: int = 0  # which of the view's charts is shown
    controls: Controls = field(default_factory=Controls)
    marks: list[int] = field(default_factory=list)  # positions in the whole view, in the order of marking
    marked_in: Table | None = None  # that whole view
    hidden: frozenset[str] = frozenset()
    widened: frozenset[str] = frozenset()
    finding: Row | None = None  # whose evidence this is
    from_timeline: TimelineCursor | None = None  # where Esc leads
    search: re.Pattern[str] | None = None
    wraps: bool = False

    def toggle_mark(self, position: int) -> None:
        if position in self.marks:
            self.marks.remove(position)
        else:
            self.marks.append(position)

    def restart_with(self, query: Query) -> None:
        """Takes a new filter or sort, and goes back to the first row."""
        self.query = query
        self.row = 0
        self.top = 0

    def scroll_with_cursor(self, row: int) -> None:
        """Moves the cursor to a row, and keeps it on the same line of the screen."""
        if self.top is not None:
            self.top += row - self.row
        self.row = row


class Navigation:
    """Each view keeps its own place. Enter stacks places on top of it, and Esc takes them off."""

    def __init__(self) -> None:
        self.trail: list[Place] = []
        self._place_of_view: dict[str, Place] = {}
        self._last_view_of_tab: dict[str, str] = {}
        self.filled_views: dict[str, Collection[str]] = {}  # of each tab, once it has been shown
        self.to_view(home_tab().causes_view, remember=False)

    def start_over(self, data: Data) -> None:
        for memory in (self._place_of_view, self._last_view_of_tab, self.filled_views):
            memory.clear()
        self.to_tab(data)

    @property
    def knows_filled_views(self) -> bool:
        return self.here.subject.kind in self.filled_views

    def views_of_tab(self) -> list[str]:
        """The names of those that have rows, and of the one that the user is in."""
        subject = self.trail[0].subject if self.trail[0].subject.kind == self.here.subject.kind else self.here.subject
        names = [view.name for view in kind_named(subject.kind).views]
        filled = self.filled_views.get(subject.kind, names)
        return [name for name in names if name in filled or name == subject.view.name] or names

    @property
    def here(self) -> Place:
        return self.trail[-1]

    @property
    def can_go_back(self) -> bool:
        return len(self.trail) > 1

    def to_view(self, name: str, remember: bool = True) -> None:
        """Goes to a view. With `remember`, its tab comes back to it later."""
        subject = ViewSubject(name)
        if remember:
            self._last_view_of_tab[subject.kind] = name
        self.trail = [self._place_of_view.setdefault(name, Place(subject))]

    def to_tab(self, data: Data) -> None:
        view = self._last_view_of_tab.get(data.kind.name) or data.kind.first_view(data)
        self.to_view(view, remember=False)

    def neighbouring_tab(self, step: int, filled: Collection[str]) -> str:
        kinds = [tab.kind for tab in all_tabs() if tab.kind in filled or tab.kind == self.here.subject.kind]
        position = kinds.index(self.here.subject.kind) + step
        return kinds[position % len(kinds)]

    def neighbouring_view(self, step: int) -> str:
        """The next or previous view of this tab. From a log's lines, it is the tab's first."""
        subject = self.here.subject
        names = self.views_of_tab()
        position = names.index(subject.view.name) + step if subject.view.name in names else 0
        return f"{subject.kind}.{names[position % len(names)]}"

    def enter(self, target: Target | SomeRows, finding: Row | None = None) -> None:
        if isinstance(target, SomeRows):
            place = Place(target.subject, Query(target.where))
        elif isinstance(target, Rows):
            place = Place(ViewSubject(target.view), Query(target.where), seek=target.cursor)
        else:
            subject = LogLines(target, self.here.subject.kind)
            place = Place(subject, seek=equalities({"line": target.line}), column=TEXT_COLUMN)
        place.finding = finding
        self.trail.append(place)

    def enter_comparison(self, comparison: Comparison, row: Row, cursor: Column | None) -> None:
        """Opens it on the cursor's column if that is a quantity, or else on the column that the view's gate judges."""
        gate = comparison.of.view.gate
        where = {}
        if cursor and cursor.is_quantity:
            where["column"] = cursor.name
        elif gate:
            where["column"] = gate.column
        # Rows of different quantities have no worst, so the cursor stays on the one that it was on.
        view = comparison.of.view
        stays = any(column.is_mixed for column in view.columns)
        seek = equalities({key.name: row[key.name] for key in view.keys}) if stays else ()
        self.trail.append(Place(comparison, Query(equalities(where)), seek=seek))

    def back(self) -> None:
        self.trail.pop()
