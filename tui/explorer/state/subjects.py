"""What a table can be of: a view, its groups, a comparison of runs, or the lines of a log. All get the same keys."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

from parsers.core.model.findings import Target
from parsers.core.model.registry import all_options, view_named
from parsers.core.model.terms import Term, equalities, format_terms
from parsers.core.model.views import Row, View
from parsers.core.tables.charts import groups_chart
from parsers.core.tables.grouping import grouped
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from parsers.core.tables.workspace import Workspace
from tui.explorer.state.session import Session
from tui.text.shell import command_line, path_argument


@dataclass(frozen=True)
class SomeRows:
    """Those of any subject that pass a filter."""

    subject: "Subject"
    where: tuple[Term, ...]


class Subject(ABC):
    @property
    @abstractmethod
    def kind(self) -> str:
        """The tab that it is shown in."""

    @property
    @abstractmethod
    def view(self) -> View:
        """How the rows are described, drawn and opened."""

    @property
    def label(self) -> str:
        return self.view.label

    @abstractmethod
    def whole(self, workspace: Workspace, query: Query) -> Table:
        """The rows before the query is applied."""

    @abstractmethod
    def command(self, session: Session, flags: list[str], rows: Table) -> str:
        """The shell command that gives the same rows, with the flags that select them."""

    def flags(self, query: Query) -> list[str]:
        return _query_flags(query, "--where")

    def behind(self, row: Row) -> Target | SomeRows | None:
        """Where Enter leads."""
        return self.view.drill(row) if self.view.drill else None

    def answers(self, workspace: Workspace, query: Query) -> list[str]:
        """What the rows come to."""
        return []

    def caution(self, workspace: Workspace) -> str:
        """What to know before trusting the rows."""
        return ""


@dataclass(frozen=True)
class ViewSubject(Subject):
    name: str  # in full, such as "kernels.ranks"

    @property
    def kind(self) -> str:
        return self.name.partition(".")[0]

    @property
    def view(self) -> View:
        return view_named(self.name)[1]

    def whole(self, workspace: Workspace, query: Query) -> Table:
        return workspace.whole(self.name, query)

    def command(self, session: Session, flags: list[str], rows: Table) -> str:
        pipes = {pipe.path for pipe in session.startup.pipes}
        paths = ["-" if path in pipes else path_argument(path) for path in session.loader.paths]
        scope = [word for job in session.workspace.only_jobs for word in ("--only-job", job)]
        return command_line(["gpulens", "export", self.name, *paths, *flags, *scope, *session_flags(session)])


@dataclass(frozen=True)
class Groups(Subject):
    """A row for each value that one column has among some rows."""

    of: SomeRows
    by: str

    @property
    def kind(self) -> str:
        return self.of.subject.kind

    @cached_property
    def view(self) -> View:
        title = f"by {self.by.replace('_', ' ')}"
        return replace(self.of.subject.view, title=title, charts=(groups_chart,), sort=None, exports=(), gate=None)

    def whole(self, workspace: Workspace, query: Query) -> Table:
        selected = Query(self.of.where)
        return grouped(selected.apply(replace(self.of.subject.whole(workspace, selected), sort=None)), [self.by])

    def flags(self, query: Query) -> list[str]:
        return [*self.of.subject.flags(Query(self.of.where)), "--group-by", self.by, *_query_flags(query, "--having")]

    def command(self, session: Session, flags: list[str], rows: Table) -> str:
        return self.of.subject.command(session, flags, rows)

    def behind(self, row: Row) -> SomeRows:
        return replace(self.of, where=self.of.where + equalities({self.by: row[self.by]}))


def _query_flags(query: Query, filter_flag: str) -> list[str]:
    words = []
    if query.where:
        words += [filter_flag, format_terms(query.where)]
    if query.sort:
        words += ["--sort", query.sort.column]
    if query.sort and query.sort.descending:
        words.append("--desc")
    if query.columns:
        words += ["--columns", ",".join(query.columns)]
    return words


def session_flags(session: Session) -> list[str]:
    """The session's settings, as the command line takes them."""
    words = []
    if session.startup.settings.kind:
        words += ["--kind", session.startup.settings.kind]
    options = all_options()
    for name, value in session.workspace.options.items():
        words += [options[name].flag, value]
    return words
