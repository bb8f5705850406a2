"""What a table can be of: a view, a comparison of runs, or the lines of a log. All get the same keys."""

import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from parsers.core.errors import GpulensError
from parsers.core.model.columns import LINE, PROSE, Column
from parsers.core.model.figures import Figure, Note
from parsers.core.model.findings import SourceLine, Target, rows_of
from parsers.core.model.registry import all_options, view_named
from parsers.core.model.terms import equalities, format_terms
from parsers.core.model.views import Chart, Focus, Row, View
from parsers.core.tables.charts import charts_of
from parsers.core.tables.compare import Pair, compare
from parsers.core.tables.data import Data
from parsers.core.tables.excerpt import excerpt
from parsers.core.tables.filtering import passing
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table, table_of
from parsers.core.tables.workspace import Workspace
from tui.charts.overlay import overlaid
from tui.explorer.state.session import Session


class Subject(ABC):
    """`view` says how the rows are described, drawn and drilled into."""

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @property
    @abstractmethod
    def view(self) -> View: ...

    @abstractmethod
    def whole(self, workspace: Workspace, query: Query) -> Table: ...

    @abstractmethod
    def command(self, session: Session, query: Query, rows: Table) -> str:
        """What gives the same rows in a shell."""

    def caution(self, workspace: Workspace) -> str:
        """What to know before trusting the rows."""
        return ""


@dataclass(frozen=True)
class ViewSubject(Subject):
    name: str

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
        paths = ["-" if path in pipes else _as_path(path) for path in session.loader.paths]
        return _shell(["gpulens", "export", self.name, *paths, *_flags(session, query)])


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

    def whole(self, workspace: Workspace, query: Query) -> Table:
        return workspace.data(self.kind).derived(_compared, self)

    def caution(self, workspace: Workspace) -> str:
        pairs = self.pairs(workspace.data(self.kind))
        return "; ".join(dict.fromkeys(text for pair in pairs for text in pair.cautions()))

    def command(self, session: Session, query: Query, rows: Table) -> str:
        runs = rows.frame["run"].unique().tolist() or self.other_runs(session.workspace.data(self.kind))
        flags = ["--view", self.of.name, *_flags(session, query)]
        return "; ".join(_shell(["gpulens", "compare", _as_path(self.baseline), _as_path(run), *flags]) for run in runs)

    def pairs(self, data: Data) -> list[Pair]:
        """A run with nothing in this view is another sort of benchmark, and not one from which all was removed."""
        others = [data.only(run) for run in self.other_runs(data)]
        alike = [other for other in others if len(other.derived(self.of.view.rows))]
        return [Pair(data.only(self.baseline), other) for other in alike or others]

    def other_runs(self, data: Data) -> list[str]:
        runs = dict.fromkeys(data.runs.values())
        if self.baseline not in runs or len(runs) < 2:
            raise GpulensError("Comparing takes two runs of this kind. Open another with o.")
        return [run for run in runs if run != self.baseline]

    def _key_of(self, row: Row) -> dict[str, object]:
        return {column.name: row[column.name] for column in self.of.view.columns if column.key}

    def _into_view(self, row: Row) -> Target:
        return rows_of(self.of.name, {"run": row["run"]}, **self._key_of(row))

    def _overlaid(self, chart: Chart, focus: Focus) -> Figure | None:
        figures = []
        for run in (self.baseline, focus.row["run"]):
            data = focus.data.only(run)
            table = table_of(self.kind, self.of.view, data.derived(self.of.view.rows))
            column = next((c for c in table.columns if c.name == focus.row["column"]), table.columns[-1])
            for position in np.flatnonzero(passing(table, equalities(self._key_of(focus.row))))[:1]:
                figures.append(chart(Focus(data, table.frame, int(position), table.row(position), column)))
        drawn = [figure for figure in figures if figure]
        return overlaid(*drawn) if len(drawn) == 2 else next(iter(drawn), None)


def _compared(data: Data, comparison: Comparison) -> Table:
    return compare(comparison.pairs(data), comparison.of.view)


@dataclass(frozen=True)
class Excerpt(Subject):
    around: SourceLine
    origin: str  # the tab that it was opened from

    @property
    def kind(self) -> str:
        return self.origin

    @cached_property
    def view(self) -> View:
        return View(
            "lines",
            "The log as it stands, without colour codes.",
            rows=lambda data: excerpt(data, self.around.file, self.around.line),
            columns=(replace(LINE, key=True), Column("text", PROSE, "The line's text.")),
            charts=(lambda focus: Note(f"{self.around.file}:{focus.row['line']}", focus.row["text"]),),
            title=f"{self.around.file.rpartition('/')[2]}:{self.around.line}",
            empty="The file has no such lines any more.",
        )

    def whole(self, workspace: Workspace, query: Query) -> Table:
        rows = workspace.data("overview").derived(self.view.rows)
        return replace(table_of("overview", self.view, rows), name="lines")

    def command(self, session: Session, query: Query, rows: Table) -> str:
        source = next(result.source for result in session.workspace.results if result.source.name == self.around.file)
        return _shell(["less", "-RN", f"+{self.around.line}g", source.path])


def _flags(session: Session, query: Query) -> list[str]:
    flags = {
        "--where": format_terms(query.where),
        "--sort": query.sort and query.sort.column,
        "--columns": ",".join(query.columns),
        "--kind": session.startup.settings.kind,
    }
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    words += ["--desc"] if query.sort and query.sort.descending else []
    options = all_options()
    return words + [word for name, value in session.workspace.options.items() for word in (options[name].flag, value)]


def _as_path(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _shell(words: list[str]) -> str:
    """Safe to paste: a control character is spelled inside `$'…'`, and never reaches the terminal itself."""

    def quoted(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        spelled = (
            chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}"
            for b in word.encode(errors="surrogateescape")
        )
        return f"$'{''.join(spelled)}'"

    return " ".join(map(quoted, words))
