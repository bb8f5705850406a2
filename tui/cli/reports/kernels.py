"""`gpulens kernels`, in place of xformers' find_slowest."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from parsers.core.model.terms import equalities
from parsers.core.model.views import ascending, descending
from tui.cli.flags import Paths, Reading, with_reading

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace

_RANKS, _KERNELS = 3, 5
_NOTE = "A late rank has the least NCCL time: the others' kernels run longer because they wait for it."


@with_reading("kernels")
def report(
    paths: Paths = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Ranks at each end (3), and kernels in each table (5).")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """The ranks and kernels that differ most, and whether one rank slows the job."""
    from tui.cli.inputs import read_inputs
    from tui.cli.printing import console, print_findings

    workspace = read_inputs(paths, reading, "kernels")
    for run in dict.fromkeys(workspace.data("kernels").runs.values()):
        _print_ranks(workspace, run, top or _RANKS)
        _print_kernels(workspace, run, "kernels.nccl", "Communication", top or _KERNELS)
        _print_kernels(workspace, run, "kernels.compute", "Compute", top or _KERNELS)
    print_findings(workspace, "kernels")
    console().print(_NOTE, style="dim")


def _print_ranks(workspace: "Workspace", run: str, count: int) -> None:
    from parsers.core.tables.query import Query
    from tui.cli.printing import print_table

    table = workspace.query("kernels.ranks", Query(equalities({"run": run}), ascending("comm_ms")))
    rows = table.frame.dropna(subset="comm_ms")
    ends = rows.drop(rows.index[count:-count])
    owners = ["rank" if rows["rank"].notna().all() else "device", *(["window"] if rows["window"].any() else [])]
    columns = tuple(map(table.column, (*owners, "comm_ms", "compute_ms", "wait_ms", "lateness_ms", "last_arrivals")))
    print_table(
        replace(table, frame=ends, columns=columns), f"Ranks with the least and most communication time in {run}"
    )
    print()


def _print_kernels(workspace: "Workspace", run: str, view: str, title: str, count: int) -> None:
    from parsers.core.tables.query import Query
    from tui.cli.printing import print_table

    columns = ("name", "std_ms", "total_ms", "calls", "slowest_rank")
    table = workspace.query(view, Query(equalities({"run": run}), descending("std_ms"), columns, count))
    if table.frame["std_ms"].notna().any():
        print_table(table, f"{title} kernels that differ most between ranks")
    else:
        table = workspace.query(view, Query(equalities({"run": run}), columns=columns, top=count))
        print_table(table, f"{title} kernels that take longest (there are no two ranks to compare)")
    print()
