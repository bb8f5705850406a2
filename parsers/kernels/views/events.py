"""The views with a row for each stretch of time: a kernel's call, or a gap."""

from dataclasses import replace

from parsers.core.model.columns import INTEGER, SYMBOL, TEXT, Column
from parsers.core.model.findings import Rows, Target
from parsers.core.model.terms import Term, equalities
from parsers.core.model.views import Row, View, descending
from parsers.kernels import charts, rows
from parsers.kernels.analysis import contents
from parsers.kernels.analysis.idling import Reason
from parsers.kernels.views.columns import (
    ALGBW,
    BUSBW,
    DEVICE,
    GROUP_SIZE,
    MEMBER,
    MESSAGE,
    OF_A_TRACK,
    OP,
    RANK,
    START,
    STEP,
    WINDOW,
    duration,
    share,
)

_OWNER = tuple(replace(column, key=False) for column in (DEVICE, WINDOW, MEMBER))

CALLS = View(
    "calls",
    "Every kernel launch, rank after rank, in order of start.",
    rows=rows.calls,
    columns=(
        replace(RANK, key=False),
        STEP,
        Column("name", SYMBOL, "The kernel.", label="kernel"),
        duration("dur_ms", "Its duration.", label="duration"),
        START,
        Column("class", TEXT, "comm or compute."),
        Column("stream", INTEGER, "The GPU stream."),
        Column("operator", TEXT, "The innermost PyTorch operator that launched it."),
        Column("collective", INTEGER, "Its row in kernels.collectives."),
        duration("wait_ms", "How long it waited for the last rank."),
        MESSAGE,
        ALGBW,
        BUSBW,
        *_OWNER,
        Column("category", TEXT, "Its row in kernels.categories."),
        Column("range", TEXT, "The innermost annotation around its launch. A filter on it takes in nested ones too."),
        OP,
        replace(GROUP_SIZE, hidden=True),
    ),
    charts=(charts.durations, charts.timeline_of_step),
    empty="These traces have no kernels. Was the GPU profiled?",
    narrow_by=("range",),
)


def _into_gap(row: Row) -> Target:
    """Opens its GPU's calls, with the cursor on the first kernel after it."""
    after_it = Term("start_ms", ">", str(row["start_ms"]))
    return Rows("kernels.calls", equalities({name: row[name] for name in OF_A_TRACK}), (after_it,))


GAPS = View(
    "gaps",
    "Each interval in which a GPU ran nothing, longest first, and what the host was doing.",
    rows=rows.gaps,
    columns=(
        replace(RANK, key=False),
        STEP,
        replace(START, shown_after="reason"),
        duration("dur_ms", "How long the GPU was idle.", label="idle"),
        Column(
            "cause",
            TEXT,
            "host: the work that ends it was launched after it began. queued: before. unknown: no launch is recorded.",
            shown_after="next_kernel",
        ),
        Column("host_activity", TEXT, "The operator, range, call or Python function that the host was in."),
        Column("next_kernel", SYMBOL, "The kernel or copy that ends it."),
        Column("reason", TEXT, f"The cause in more detail: {', '.join(Reason)}.", shown_after="dur_ms"),
        replace(share("Of all the run's idle time.", shown_after="dur_ms"), minor=True),
        *_OWNER,
    ),
    sort=descending("dur_ms"),
    charts=(charts.timeline_around, charts.idle_by_reason),
    drill=_into_gap,
    empty="The GPUs are never idle, or these files have no start times.",
    noun="gap",
    has_rows=contents.has_times,
)
