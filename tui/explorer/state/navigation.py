"""Where the user is, and the way back."""

from dataclasses import dataclass, field

from parsers.core.model.columns import Column
from parsers.core.model.findings import Rows, Target
from parsers.core.model.registry import all_tabs, home_tab, kind_named
from parsers.core.model.terms import Term, equalities
from parsers.core.tables.data import Data
from parsers.core.tables.query import Query
from tui.charts import Controls
from tui.explorer.state.subjects import Comparison, Excerpt, Subject, ViewSubject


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
        self.to_view(home_tab().causes_view)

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
        view = self._last_view_of_tab.get(data.kind.name) or _first_view(data)
        self.to_view(view, remember=False)

    def neighbouring_tab(self, step: int) -> str:
        kinds = [tab.kind for tab in all_tabs()]
        position = kinds.index(self.here.subject.kind) + step
        return kinds[position % len(kinds)]

    def neighbouring_view(self, step: int) -> str:
        """The next or previous view of this tab. From a log's lines, it is the tab's first."""
        subject = self.here.subject
        names = [view.name for view in kind_named(subject.kind).views]
        position = names.index(subject.view.name) + step if subject.view.name in names else 0
        return f"{subject.kind}.{names[position % len(names)]}"

    def enter(self, target: Target) -> None:
        if isinstance(target, Rows):
            place = Place(ViewSubject(target.view), Query(target.where), seek=target.cursor)
        else:
            subject = Excerpt(target, self.here.subject.kind)
            place = Place(subject, seek=equalities({"line": target.line}), column="text")
        self.trail.append(place)

    def enter_comparison(self, comparison: Comparison, cursor: Column | None) -> None:
        """Opens it on the cursor's column if that is a quantity, or else on the column that the view's gate judges."""
        gate = comparison.of.view.gate
        where = {}
        if cursor and cursor.type.numeric and not cursor.key:
            where["column"] = cursor.name
        elif gate:
            where["column"] = gate.column
        self.trail.append(Place(comparison, Query(equalities(where))))

    def back(self) -> None:
        self.trail.pop()


def _first_view(data: Data) -> str:
    kind = data.kind
    name = kind.opening_view(data) if kind.opening_view else kind.views[0].name
    return f"{kind.name}.{name}"
