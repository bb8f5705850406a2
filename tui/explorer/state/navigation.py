"""Where the user is, and the way back."""

from dataclasses import dataclass, field

from parsers.core.model.findings import Rows, Target
from parsers.core.model.registry import kind_named
from parsers.core.model.terms import Term, equalities
from parsers.core.tables.data import Data
from parsers.core.tables.query import Query
from tui.charts import Controls
from tui.explorer.state.subjects import Excerpt, Subject, ViewSubject


@dataclass(eq=False)
class Place:
    """A table as the user left it."""

    subject: Subject
    query: Query = field(default_factory=Query)
    row: int = 0
    top: int | None = None  # None: centre the cursor
    column: str | None = None
    shift: int = 0  # characters scrolled past in a last column of sentences
    seek: tuple[Term, ...] = ()  # where the cursor goes once the rows are there
    chart: int = 0
    controls: Controls = field(default_factory=Controls)


def opening_view(data: Data) -> str:
    kind = data.kind
    return f"{kind.name}.{kind.opening_view(data) if kind.opening_view else kind.views[0].name}"


class Navigation:
    """Each view keeps its own place. Enter stacks places on top of it, and Esc takes them off."""

    def __init__(self) -> None:
        self._views: dict[str, Place] = {}
        self._last_view: dict[str, str] = {}
        self.trail: list[Place] = []
        self.to_view("overview.findings")

    @property
    def here(self) -> Place:
        return self.trail[-1]

    def to_view(self, name: str, chosen: bool = True) -> None:
        """A tab comes back to the view that the user last chose in it."""
        subject = ViewSubject(name)
        if chosen:
            self._last_view[subject.kind] = name
        self.trail = [self._views.setdefault(name, Place(subject))]

    def to_tab(self, data: Data) -> None:
        self.to_view(self._last_view.get(data.kind.name) or opening_view(data), chosen=False)

    def neighbouring_view(self, step: int) -> str:
        subject = self.here.subject
        names = [view.name for view in kind_named(subject.kind).views]
        place = names.index(subject.view.name) + step if subject.view.name in names else 0
        return f"{subject.kind}.{names[place % len(names)]}"

    def enter(self, target: Target) -> None:
        if isinstance(target, Rows):
            self.trail.append(Place(ViewSubject(target.view), Query(target.where), seek=target.cursor))
        else:
            subject = Excerpt(target, self.here.subject.kind)
            self.trail.append(Place(subject, seek=equalities({"line": target.line}), column="text"))

    def back(self) -> bool:
        if len(self.trail) == 1:
            return False
        self.trail.pop()
        return True
