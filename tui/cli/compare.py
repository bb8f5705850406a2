"""`compare`: what changed between two runs, with an exit code that can fail a job."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.errors import GpulensError
from parsers.core.model.registry import kind_named, kind_of_view, tab_named, view_named
from parsers.core.words import counted, listed
from tui.cli.flags import (
    FormatName,
    InputSettings,
    Output,
    Selection,
    complete_view,
    with_input_settings,
    with_selection,
)
from tui.cli.messages import say
from tui.text.escaping import one_line

if TYPE_CHECKING:
    from parsers.core.model.views import View
    from parsers.core.tables.compare import Pair
    from parsers.core.tables.table import Table
    from parsers.core.tables.workspace import Workspace

_MOST_ANSWERS = 8


@dataclass(frozen=True)
class _Comparison:
    view: "View"
    pairs: "list[Pair]"
    table: "Table"


@dataclass(frozen=True)
class _Side:
    """BEFORE or AFTER: the path as it was given, and what was read there."""

    path: str
    workspace: "Workspace"

    def contents(self) -> str:
        return f"{self.path} has {listed(self.workspace.kinds) or 'nothing readable'}"


@with_input_settings()
@with_selection
def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help="The baseline: a file or folder.")],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The run to judge.")],
    view: Annotated[
        str | None,
        typer.Option(
            "--view", metavar="VIEW", help="By default, each kind's main views.", autocompletion=complete_view
        ),
    ] = None,
    fail_over: Annotated[
        float | None, typer.Option(metavar="PERCENT", min=0, help="Exit 1 if a row got worse by more than this.")
    ] = None,
    output: Output = None,
    format_name: FormatName = None,
    *,
    settings: InputSettings,
    selection: Selection,
) -> None:
    """Show what changed between two runs."""
    from tui.cli.inputs import read_inputs
    from tui.cli.output import even_if_unread, write_table
    from tui.cli.printing import print_rows

    kind = kind_of_view(view) if view else None
    old = _Side(before, read_inputs([before], settings, kind, in_full=True))
    new = _Side(after, read_inputs([after], settings, kind, in_full=True))
    comparisons = _of_view(old, new, view, fail_over) if view else _of_gated_views(old, new, fail_over)
    table = comparisons[0].table if view else _summary(comparisons)

    rows = selection.apply(table)
    with even_if_unread():
        if output or format_name:
            write_table(rows, output, format_name, old.workspace, new.workspace)
        else:
            _print_answers(comparisons)
            print_rows(rows, selection)
            if not view:
                _print_difference(comparisons)

    if fail_over is not None:
        # The gate looks at all the rows that --where keeps, and not only at the --top ones.
        _fail_on_regression(selection.filter.apply(table), fail_over)


def _fail_on_regression(table: "Table", fail_over: float) -> None:
    statuses = table.frame["status"]
    if statuses.isin(["added", "removed"]).all():
        raise GpulensError("no row is on both sides, so --fail-over has nothing to judge")
    regressed = int((statuses == "regressed").sum())
    if regressed:
        say(f"{counted(regressed, 'row')} got worse by more than {fail_over:g}%")
        raise typer.Exit(1)


def _print_answers(comparisons: list[_Comparison]) -> None:
    from parsers.core.tables.answers import answers
    from tui.cli.printing import console

    sentences = [sentence for each in comparisons for pair in each.pairs for sentence in answers(pair, [each.view])]
    distinct = list(dict.fromkeys(sentences))
    for sentence in distinct[:_MOST_ANSWERS]:
        console().print(one_line(sentence), style="bold", soft_wrap=True)
    if len(distinct) > _MOST_ANSWERS:
        console().print(f"And {len(distinct) - _MOST_ANSWERS:,} more.")
    if distinct:
        console().print()


def _print_difference(comparisons: list[_Comparison]) -> None:
    """Where one run is set against one other, and their first rows are curves of the same thing."""
    from parsers.core.tables.compared_charts import difference_of_first_rows
    from tui.cli.printing import print_figure

    charts = (difference_of_first_rows(each.pairs[0], each.view) for each in comparisons if len(each.pairs) == 1)
    print_figure(next(filter(None, charts), None))


def _summary(comparisons: list[_Comparison]) -> "Table":
    from parsers.core.tables.compare import summary

    return summary([(each.view, each.table) for each in comparisons])


def _of_view(old: _Side, new: _Side, name: str, fail_over: float | None) -> list[_Comparison]:
    from parsers.core.tables.compare import compare

    kind, view = view_named(name)
    if not tab_named(kind.name).has_runs:
        raise GpulensError(f"the {kind.name} has no runs to compare; choose a view of a kind")
    if fail_over is not None and view.gate is None:
        gated = listed(f"{kind.name}.{other.name}" for other in kind.views if other.gate)
        raise GpulensError(f"{name} has no column for --fail-over to judge. These have: {gated}")
    pairs = _pairs(old, new, kind.name)
    return [_Comparison(view, pairs, compare(pairs, view, fail_over))]


def _of_gated_views(old: _Side, new: _Side, fail_over: float | None) -> list[_Comparison]:
    """All views with a gate, of the kinds that both sides have."""
    from parsers.core.tables.compare import compare

    old_kinds, new_kinds = (list(filter(_gated_views, side.workspace.kinds)) for side in (old, new))
    shared = [kind for kind in old_kinds if kind in new_kinds]
    if not shared:
        raise GpulensError(f"nothing to compare: {old.contents()}, and {new.contents()}")
    for kind in sorted(set(old_kinds) ^ set(new_kinds)):
        say(f"only one side has {kind}, so that is not compared")
    comparisons = []
    for kind in shared:
        pairs = _pairs(old, new, kind)
        comparisons += [_Comparison(view, pairs, compare(pairs, view, fail_over)) for view in _gated_views(kind)]
    return comparisons


def _gated_views(kind: str) -> "list[View]":
    return [view for view in kind_named(kind).views if view.gate and view.gate.by_default]


def _pairs(old: _Side, new: _Side, kind: str) -> "list[Pair]":
    """Pairs the kind's runs, and tells the user what was guessed, what was left out and what is unfair."""
    from parsers.core.tables.pairing import cautions_of, pair_runs

    paired = pair_runs(old.workspace.data(kind), new.workspace.data(kind), old.path, new.path)
    for old_name, new_name in paired.renumbered.items():
        say(f"comparing {old_name} with {new_name}")
    if paired.unpaired:
        say(f"only on one side, and not compared: {listed(paired.unpaired)}")
    for caution in cautions_of(paired.pairs):
        say(f"warning: {caution}")
    return paired.pairs
