"""`check` and `compare`: the commands whose exit code can fail a job."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.errors import GpulensError
from parsers.core.model.findings import SEVERITIES
from parsers.core.model.registry import kind_named, kind_of_view, view_named
from parsers.core.words import counted, listed
from tui.cli.flags import Paths, Reading, Selection, complete_view, with_reading, with_selection
from tui.cli.messages import say
from tui.cli.tables import FormatName, Output

if TYPE_CHECKING:
    from parsers.core.tables.compare import Pair
    from parsers.core.tables.data import Data
    from parsers.core.tables.table import Table
    from parsers.core.tables.workspace import Workspace


class Level(StrEnum):
    error = "error"
    warning = "warning"


@with_reading()
def check(
    paths: Paths = None,
    fail_on: Annotated[Level, typer.Option(help="Exit 1 on a finding at or above this level.")] = Level.error,
    output: Output = None,
    format_name: FormatName = None,
    *,
    reading: Reading,
) -> None:
    """Print the findings, and exit 1 if one is serious. `--as md` pastes into a ticket."""
    from parsers.core.tables.query import Query
    from tui.cli.inputs import read_inputs
    from tui.cli.printing import print_finding_rows

    workspace = read_inputs(paths, reading)
    findings = workspace.query("overview.findings", Query())
    _put_out(findings, output, format_name, [workspace], print_finding_rows)
    if findings.frame["severity"].isin(SEVERITIES[: SEVERITIES.index(fail_on.value) + 1]).any():
        raise typer.Exit(1)
    if not workspace.kinds:
        say("no log of a known kind was found, so nothing was checked")


@with_reading()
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
    reading: Reading,
    selection: Selection,
) -> None:
    """Show what changed between two runs."""
    from dataclasses import replace

    from tui.cli.inputs import read_inputs
    from tui.cli.printing import print_rows

    kind = kind_of_view(view) if view else "overview"
    sides = [read_inputs([path], reading, kind, in_full=True) for path in (before, after)]
    table = _comparison(sides, (before, after), view, fail_over)
    query = selection.query(None)
    _put_out(query.apply(table), output, format_name, sides, lambda rows: print_rows(rows, selection))
    # The gate looks at the rows that --where keeps, but not only at the --top ones.
    judged = replace(query, top=None).apply(table).frame
    if fail_over is not None and judged["status"].isin(["added", "removed"]).all():
        raise GpulensError("no row is on both sides, so --fail-over has nothing to judge")
    if regressed := int((judged["status"] == "regressed").sum()):
        say(f"{counted(regressed, 'row')} got worse by more than {fail_over:g}%")
        raise typer.Exit(1)


def _put_out(
    table: "Table",
    output: Path | None,
    format_name: str | None,
    read: "list[Workspace]",
    printer: "Callable[[Table], None]",
) -> None:
    from tui.cli.output import even_if_unread, write_output
    from tui.export.formats import choose_format, formats_for

    with even_if_unread():
        if output or format_name:
            write_output(output, choose_format(formats_for(), format_name, output).encode(table), *read)
        else:
            printer(table)


def _comparison(sides: "list[Workspace]", roots: tuple[str, str], view: str | None, limit: float | None) -> "Table":
    from parsers.core.tables.compare import compare, summary

    if view:
        kind, declared = view_named(view)
        if kind.name == "overview":
            raise GpulensError("the overview has no runs to compare; choose a view of a kind")
        if limit is not None and declared.gate is None:
            gated = listed(f"{kind.name}.{each.name}" for each in kind.views if each.gate)
            raise GpulensError(f"{view} has no column for --fail-over to judge. These have: {gated}")
        return compare(_pairs(sides[0].data(kind.name), sides[1].data(kind.name), roots), declared, limit)
    shared = [kind for kind in sides[0].kinds if kind in sides[1].kinds]
    if not shared:
        has = [listed(side.kinds) or "nothing readable" for side in sides]
        raise GpulensError(f"nothing to compare: {roots[0]} has {has[0]}, and {roots[1]} has {has[1]}")
    for lone in sorted(set(sides[0].kinds) ^ set(sides[1].kinds)):
        say(f"only one side has {lone}, so that is not compared")
    tables = []
    for name in shared:
        pairs = _pairs(sides[0].data(name), sides[1].data(name), roots)
        tables += [(each, compare(pairs, each, limit)) for each in kind_named(name).views if each.gate]
    return summary(tables)


def _pairs(before: "Data", after: "Data", roots: tuple[str, str]) -> "list[Pair]":
    """One run on each side is a pair; among several, runs pair up by their paths under the two roots."""
    from parsers.core.tables.compare import Pair

    old, new = (
        {os.path.relpath(run, root): run for run in data.runs.values()}
        for data, root in zip((before, after), roots, strict=True)
    )
    if len(old) == len(new) == 1:
        old = dict(zip(new, old.values(), strict=True))
    for was, now in _renumbered(old.keys() - new.keys(), new.keys() - old.keys()):
        say(f"comparing {was} with {now}")
        old[now] = old.pop(was)
    if not old.keys() & new.keys():
        raise GpulensError(
            f"cannot tell which {before.kind.name} runs belong together: {listed(old)} against {listed(new)}. "
            "Name one on each side"
        )
    if lone := sorted(old.keys() ^ new.keys()):
        say(f"only on one side, and not compared: {listed(lone)}")
    pairs = [Pair(before.only(old[name]), after.only(new[name])) for name in old if name in new]
    for caution in dict.fromkeys(text for pair in pairs for text in pair.cautions()):
        say(f"warning: {caution}")
    return pairs


def _renumbered(old: set[str], new: set[str]) -> Iterator[tuple[str, str]]:
    """Names that differ only in their digits, such as a job's id, where that leaves no choice."""
    alike: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((old, new)):
        for name in sorted(names):
            alike[re.sub(r"\d+", "0", name)][side].append(name)
    return ((was[0], now[0]) for was, now in alike.values() if len(was) == len(now) == 1)
