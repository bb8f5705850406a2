"""What a table can be of: a view, a comparison of runs, or the lines of a log. All get the same keys."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from parsers.core.errors import GpulensError
from parsers.core.model.columns import LINE, PROSE, Column
from parsers.core.model.figures import Figure, Note
from parsers.core.model.findings import SourceLine, Target, rows_of
from parsers.core.model.registry import all_options, home_tab, tab_named, view_named
from parsers.core.model.terms import equalities, format_terms
from parsers.core.model.views import Chart, Focus, Row, View
from parsers.core.tables.charts import charts_of
from parsers.core.tables.compare import Pair, can_compare, compare
from parsers.core.tables.data import Data
from parsers.core.tables.excerpt import excerpt
from parsers.core.tables.filtering import passing
from parsers.core.tables.pairing import cautions_of
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table, table_of
from parsers.core.tables.workspace import Workspace
from tui.charts.overlay import overlaid
from tui.explorer.state.session import Session
from tui.text.shell import command_line, path_argument


class Subject(ABC):
    @property
    @abstractmethod
    def kind(self) -> str:
        """The tab that it is shown in."""

    @property
    @abstractmethod
    def view(self) -> View:
        """How the rows are described, drawn and drilled into."""

    @property
    def label(self) -> str:
        return self.view.label

    @abstractmethod
    def whole(self, workspace: Workspace, query: Query) -> Table:
        """The rows before the query is applied."""

    @abstractmethod
    def command(self, session: Session, query: Query, rows: Table) -> str:
        """The shell command that gives the same rows."""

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

    def command(self, session: Session, query: Query, rows: Table) -> str:
        pipes = {pipe.path for pipe in session.startup.pipes}
        paths = ["-" if path in pipes else path_argument(path) for path in session.loader.paths]
        return command_line(["gpulens", "export", self.name, *paths, *_flags(session, query)])


@dataclass(frozen=True)
class Comparison(Subject):
    """Every other run of the kind against the baseline."""

    of: ViewSubject
    baseline: str

    @property
    def kind(self) -> str:
        return self.of.kind

    @cached_property
    def view(self) -> View:
        own = self.of.view
        charts = tuple(partial(self._overlaid, chart) for chart in charts_of(own))
        return replace(own, charts=charts, drill=self._into_view, sort=None, exports=())

    @property
    def label(self) -> str:
        return "Compared"

    def whole(self, workspace: Workspace, query: Query) -> Table:
        return workspace.data(self.kind).derived(_compared, self)

    def caution(self, workspace: Workspace) -> str:
        return "; ".join(cautions_of(self.pairs(workspace.data(self.kind))))

    def command(self, session: Session, query: Query, rows: Table) -> str:
        """A `gpulens compare` for each run in the rows."""
        runs = rows.frame["run"].unique().tolist() or self.other_runs(session.workspace.data(self.kind))
        start = ["gpulens", "compare", path_argument(self.baseline)]
        flags = ["--view", self.of.name, *_flags(session, query)]
        return "; ".join(command_line([*start, path_argument(run), *flags]) for run in runs)

    def pairs(self, data: Data) -> list[Pair]:
        """The baseline with each other run that has rows in this view, or with all of them if none has.

        A run without rows is another sort of benchmark, and not one from which every row was removed.
        """
        others = [data.only(run) for run in self.other_runs(data)]
        with_rows = [other for other in others if len(other.derived(self.of.view.rows))]
        return [Pair(data.only(self.baseline), other) for other in with_rows or others]

    def other_runs(self, data: Data) -> list[str]:
        """Raises GpulensError if there are none."""
        runs = dict.fromkeys(data.runs.values())
        if self.baseline not in runs or len(runs) < 2:
            raise GpulensError("Comparing takes two runs of this kind. Open another with o.")
        return [run for run in runs if run != self.baseline]

    def _key_of(self, row: Row) -> dict[str, object]:
        return {column.name: row[column.name] for column in self.of.view.columns if column.key}

    def _into_view(self, row: Row) -> Target:
        return rows_of(self.of.name, {"run": row["run"]}, **self._key_of(row))

    def _overlaid(self, chart: Chart, focus: Focus) -> Figure | None:
        """The view's own chart of the cursor's row, for both runs in one figure."""
        before = self._chart_of_run(chart, focus, self.baseline)
        after = self._chart_of_run(chart, focus, focus.row["run"])
        if before and after:
            return overlaid(before, after)
        return before or after

    def _chart_of_run(self, chart: Chart, focus: Focus, run: str) -> Figure | None:
        data = focus.data.only(run)
        table = table_of(self.kind, self.of.view, data.derived(self.of.view.rows))
        matches = np.flatnonzero(passing(table, equalities(self._key_of(focus.row))))
        if not len(matches):
            return None
        position = int(matches[0])
        columns = {column.name: column for column in table.columns}
        column = columns.get(focus.row["column"], table.columns[-1])
        return chart(Focus(data, table.frame, position, table.row(position), column))


def comparison_with(baseline: Row, subject: Subject, workspace: Workspace) -> Comparison:
    """The comparison of the other runs with this row's. Raises GpulensError, with the reason, if there is none."""
    if not isinstance(subject, ViewSubject) or not tab_named(subject.kind).has_runs or not can_compare(subject.view):
        raise GpulensError("This view has no key to join two runs on. Try b in another view.")
    comparison = Comparison(subject, baseline["run"])
    comparison.other_runs(workspace.data(subject.kind))
    return comparison


def _compared(data: Data, comparison: Comparison) -> Table:
    return compare(comparison.pairs(data), comparison.of.view)


@dataclass(frozen=True)
class Excerpt(Subject):
    """The lines of a log around one of them."""

    around: SourceLine
    origin: str  # the tab that it was opened from

    @property
    def kind(self) -> str:
        return self.origin

    @cached_property
    def view(self) -> View:
        file, line = self.around.file, self.around.line
        return View(
            "lines",
            "The log as it stands, without colour codes.",
            rows=lambda data: excerpt(data, file, line),
            columns=(replace(LINE, key=True), Column("text", PROSE, "The line's text.")),
            charts=(lambda focus: Note(f"{file}:{focus.row['line']}", focus.row["text"]),),
            title=f"{file.rpartition('/')[2]}:{line}",
            empty="The file has no such lines any more.",
        )

    def whole(self, workspace: Workspace, query: Query) -> Table:
        # Only the home tab has every file, including those that no kind could read.
        home = home_tab().kind
        rows = workspace.data(home).derived(self.view.rows)
        return replace(table_of(home, self.view, rows), name="lines")

    def command(self, session: Session, query: Query, rows: Table) -> str:
        sources = (result.source for result in session.workspace.results)
        path = next(source.path for source in sources if source.name == self.around.file)
        return command_line(["less", "-RN", f"+{self.around.line}g", path])


def _flags(session: Session, query: Query) -> list[str]:
    """The query and the session's settings, as the command line takes them."""
    words = []
    if query.where:
        words += ["--where", format_terms(query.where)]
    if query.sort:
        words += ["--sort", query.sort.column]
    if query.columns:
        words += ["--columns", ",".join(query.columns)]
    if session.startup.settings.kind:
        words += ["--kind", session.startup.settings.kind]
    if query.sort and query.sort.descending:
        words.append("--desc")
    options = all_options()
    for name, value in session.workspace.options.items():
        words += [options[name].flag, value]
    return words
