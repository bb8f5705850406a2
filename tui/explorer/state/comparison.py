"""The subject that `b` opens."""

from dataclasses import dataclass
from functools import cached_property

from parsers.core.errors import GpulensError
from parsers.core.model.findings import Target, rows_of
from parsers.core.model.registry import tab_named
from parsers.core.model.views import Row, View
from parsers.core.tables.answers import answers
from parsers.core.tables.compare import Pair, can_compare, compare
from parsers.core.tables.compared_charts import compared_view
from parsers.core.tables.data import Data
from parsers.core.tables.pairing import cautions_of
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from parsers.core.tables.workspace import Workspace
from tui.explorer.state.session import Session
from tui.explorer.state.subjects import Subject, ViewSubject, session_flags
from tui.text.shell import command_line, path_argument

_MOST_RUNS_ANSWERED = 3


@dataclass(frozen=True)
class Comparison(Subject):
    """Other runs of the kind against the baseline."""

    of: ViewSubject
    baseline: str
    among: tuple[str, ...] = ()  # the runs that a filter left, if several; else all take part

    @property
    def kind(self) -> str:
        return self.of.kind

    @cached_property
    def view(self) -> View:
        def pair_of(data: Data, run: str) -> Pair:
            return Pair(data.only(self.baseline), data.only(run))

        return compared_view(self.of.view, pair_of)

    @property
    def label(self) -> str:
        return f"against {self.baseline.rpartition('/')[2]}"

    def whole(self, workspace: Workspace, query: Query) -> Table:
        return workspace.data(self.kind).derived(_compared, self)

    def behind(self, row: Row) -> Target:
        keys = {column.name: row[column.name] for column in self.of.view.keys}
        return rows_of(self.of.name, {"run": row["run"]}, **keys)

    def answers(self, workspace: Workspace, query: Query) -> list[str]:
        """All that there is to say of a single other run, or the first sentence for each of the worst few."""
        data = workspace.data(self.kind)
        choices = [term for term in query.where if (term.column, term.operator) == ("column", "=")]
        column = choices[0].value if choices else None
        worst_first = self.whole(workspace, query).frame["run"].unique().tolist() or self.other_runs(data)
        pairs = [Pair(data.only(self.baseline), data.only(run)) for run in worst_first[:_MOST_RUNS_ANSWERED]]
        of_each = [list(answers(pair, [self.of.view], column)) for pair in pairs]
        said = of_each[0] if len(of_each) == 1 else [sentences[0] for sentences in of_each if sentences]
        if said and len(query.where) > len(choices):
            said[0] = f"Without the filter: {said[0]}"
        return said

    def caution(self, workspace: Workspace) -> str:
        return "; ".join(cautions_of(self.pairs(workspace.data(self.kind))))

    def command(self, session: Session, flags: list[str], rows: Table) -> str:
        """A `gpulens compare` for each run in the rows."""
        in_rows = rows.frame["run"].unique().tolist() if "run" in rows.frame else []
        runs = in_rows or self.other_runs(session.workspace.data(self.kind))
        start = ["gpulens", "compare", path_argument(self.baseline)]
        flags = ["--view", self.of.name, *flags, *session_flags(session)]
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
        return [run for run in runs if run != self.baseline and (run in self.among or not self.among)]


def comparison_with(baseline: Row, subject: Subject, workspace: Workspace, shown: Table) -> Comparison:
    """The comparison of the other runs with this row's. Raises GpulensError, with the reason, if there is none."""
    if not isinstance(subject, ViewSubject) or not tab_named(subject.kind).has_runs or not can_compare(subject.view):
        raise GpulensError("This view has no key to join two runs on. Try b in another view.")
    runs = tuple(shown.frame["run"].unique())
    leaves_some_out = 1 < len(runs) < len(set(workspace.data(subject.kind).runs.values()))
    among = runs if leaves_some_out else ()
    comparison = Comparison(subject, baseline["run"], among)
    comparison.other_runs(workspace.data(subject.kind))
    return comparison


def _compared(data: Data, comparison: Comparison) -> Table:
    return compare(comparison.pairs(data), comparison.of.view)
