"""The views that set ranks against each other: as a whole, step by step, and at each collective."""

from dataclasses import replace

from parsers.core.model.columns import COUNT, FRACTION, INTEGER, PATH, TEXT, Column
from parsers.core.model.findings import Target, rows_of
from parsers.core.model.views import Gate, Row, View, descending, into
from parsers.kernels import charts, rows
from parsers.kernels.analysis import comparison, contents
from parsers.kernels.views.columns import (
    ALGBW,
    BUSBW,
    DEVICE,
    MEMBER,
    MESSAGE,
    OF_A_TRACK,
    OP,
    OR_MEMBER,
    RANK,
    STEP,
    WINDOW,
    duration,
)


def _share_of_span(part: str, help: str) -> Column:
    label = f"{part.replace('_', ' ')} share"
    return Column(f"{part}_frac", FRACTION, help, worse="higher", label=label, shown_after=f"{part}_ms", minor=True)


def _into_rank(row: Row) -> Target:
    """Opens the collectives in which the rank came last or, if there are none, its calls."""
    if row["last_arrivals"]:
        return rows_of("kernels.collectives", run=row["run"], window=row["window"], last_rank=row["member"])
    return rows_of("kernels.calls", **{name: row[name] for name in OF_A_TRACK})


RANKS = View(
    "ranks",
    "Where each rank's GPU time went, and who kept the others waiting.",
    rows=rows.ranks,
    columns=(
        RANK,
        duration("lateness_ms", "How much later than the median rank it arrived, summed over its collectives."),
        duration("wait_ms", "How long it waited for the last rank, summed over its collectives."),
        duration("comm_ms", "Time in communication kernels, waiting included. A late rank has the least."),
        duration("compute_ms", "Time in all other kernels."),
        Column("last_arrivals", COUNT, "Collectives at which it arrived last.", worse="higher"),
        DEVICE,
        WINDOW,
        Column("kernels", COUNT, "Kernel launches."),
        Column("comm_calls", COUNT, "Those that communicate."),
        Column("file", PATH, "The trace."),
        Column("host", TEXT, "Where it ran, if the trace says."),
        replace(MEMBER, hidden=False, repeats="rank"),
        duration(
            "idle_ms", "Time with nothing running, from its first GPU event to its last.", shown_after="compute_ms"
        ),
        _share_of_span("idle", "That, as a share of the time from its first GPU event to its last."),
    ),
    sort=descending("lateness_ms"),
    charts=(charts.rank_bars, charts.lateness_heatmap),
    drill=_into_rank,
    comparable=comparison.ranks_per_step,
    noun="rank",
    in_report=True,
)

STEPS = View(
    "steps",
    "Each step's time in four parts that add up to its span.",
    rows=rows.steps,
    columns=(
        RANK,
        replace(STEP, key=True),
        duration("span_ms", "From the end of the previous step's GPU work to the end of its own."),
        duration("busy_compute_ms", "Time with a compute kernel running."),
        duration("exposed_comm_ms", "Communication that no compute kernel hides."),
        duration("copy_ms", "Copies and memsets that no kernel hides."),
        duration("idle_ms", "Time with nothing running."),
        DEVICE,
        WINDOW,
        MEMBER,
        _share_of_span("idle", "As a share of the span."),
        _share_of_span("exposed_comm", "As a share of the span."),
    ),
    charts=(charts.step_bars, charts.timeline_of_step),
    drill=into("kernels.calls", on=("rank", "device", "member", "window", "step")),
    empty="Steps need GPU events with start times, and these files have none.",
    comparable=comparison.mean_steps,
    gate=Gate("span_ms", noise=0.01, error="span_error_ms", by_default=False),
    noun="rank",
    in_report=True,
)


def _into_collective(row: Row) -> Target:
    """Opens the collective's calls, with the cursor on the last to arrive: the one that did not wait."""
    cursor = {} if row["last_rank"] is None else {"wait_ms": 0}
    return rows_of("kernels.calls", cursor, run=row["run"], window=row["window"], collective=row["collective"])


COLLECTIVES = View(
    "collectives",
    "Each collective, matched across ranks: who came last, and how fast the data moved.",
    rows=rows.collectives,
    columns=(
        Column("collective", INTEGER, "Counts a window's collectives in order, from 0.", key=True),
        OP,
        Column("last_rank", INTEGER, f"The last to arrive, whose kernel is the shortest{OR_MEMBER}"),
        duration("wait_ms", "How long the first to arrive waited for the last."),
        duration("transfer_ms", "The shortest duration. If ranks' traces are absent, it may still hold waiting."),
        MESSAGE,
        BUSBW,
        ALGBW,
        Column("group", TEXT, "The process group."),
        Column("ranks", COUNT, "Ranks whose kernel was found.", pooled="max"),
        STEP,
        Column("matched_by", TEXT, "sequence: the trace's numbers. order: within the group. name: order of name."),
        WINDOW,
    ),
    sort=descending("wait_ms"),
    charts=(charts.arrival_bars, charts.lateness_heatmap, charts.bandwidth_by_size),
    drill=_into_collective,
    empty="There are no collectives, or they could not be matched across ranks: the findings say why.",
    noun="collective",
    has_rows=contents.communicates,
)
