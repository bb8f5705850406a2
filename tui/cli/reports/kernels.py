"""`gpulens kernels`, in place of xformers' find_slowest."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.model.terms import equalities
from parsers.core.model.views import ascending, descending
from tui.cli.flags import InputSettings, Paths, with_input_settings

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace

_DEFAULT_RANKS = 3
_DEFAULT_KERNELS = 5
_NOTE = "A late rank has the least NCCL time: the others' kernels run longer because they wait for it."


@with_input_settings("kernels")
def report(
    paths: Paths = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Ranks at each end (3), and kernels in each table (5).")
    ] = None,
    *,
    settings: InputSettings,
) -> None:
    """Where a step's time goes, the ranks and kernels that differ most, and what to try first."""
    from tui.cli.inputs import read_inputs
    from tui.cli.printing import console, print_findings

    workspace = read_inputs(paths, settings, "kernels")
    for run in dict.fromkeys(workspace.data("kernels").runs.values()):
        _print_breakdown(workspace, run)
        _print_ranks(workspace, run, top or _DEFAULT_RANKS)
        _print_kernels(workspace, run, "kernels.nccl", "Communication", top or _DEFAULT_KERNELS)
        _print_kernels(workspace, run, "kernels.compute", "Compute", top or _DEFAULT_KERNELS)
    print_findings(workspace, "kernels")
    if workspace.table("kernels.ranks")["wait_ms"].notna().any():
        console().print(_NOTE, style="dim")


def _print_breakdown(workspace: "Workspace", run: str) -> None:
    from tui.charts.breakdown import breakdown_line
    from tui.cli.printing import console

    data, out = workspace.data("kernels"), console()
    if figure := data.derived(data.kind.breakdowns).get(run):
        out.print(breakdown_line(figure, out.width), end="\n\n", no_wrap=True)


def _print_ranks(workspace: "Workspace", run: str, count: int) -> None:
    from parsers.core.tables.query import Query
    from tui.cli.printing import print_table

    table = workspace.query("kernels.ranks", Query(equalities({"run": run}), ascending("comm_ms")))
    rows = table.frame.dropna(subset="comm_ms")
    at_both_ends = rows.drop(rows.index[count:-count])
    names = ["rank" if rows["rank"].notna().all() else "device"]
    if rows["rank"].isna().all() and (rows["member"] != rows["device"]).any():
        names = ["member", "file", "device"]
    if rows["window"].any():
        names.append("window")
    names += ["comm_ms", "compute_ms", "wait_ms", "lateness_ms", "last_arrivals", "idle_ms"]
    shown = replace(table, frame=at_both_ends, columns=tuple(table.column(name) for name in names))
    print_table(shown, f"Ranks with the least and most communication time in {run}" if len(rows) > 1 else run)
    print()


def _print_kernels(workspace: "Workspace", run: str, view: str, title: str, count: int) -> None:
    from parsers.core.tables.query import Query
    from tui.cli.printing import print_table

    columns = ("name", "std_ms", "total_ms", "calls", "slowest_rank")
    in_run = equalities({"run": run})
    table = workspace.query(view, Query(in_run, descending("std_ms"), columns=columns, top=count))
    if table.frame.empty:
        return
    if table.frame["std_ms"].notna().any():
        print_table(table, f"{title} kernels that differ most between ranks")
    else:
        table = workspace.query(view, Query(in_run, columns=columns, top=count))
        print_table(table, f"{title} kernels that take longest")
    print()
