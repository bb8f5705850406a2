"""The kind `hangs`."""

import re

from parsers.core.model.columns import AT_SECOND, COUNT, INTEGER, PROSE, TEXT, Column
from parsers.core.model.findings import Target, rows_of
from parsers.core.model.views import Kind, Row, View, ascending, to_source
from parsers.core.tables.data import Data, folder_of
from parsers.core.words import counted
from parsers.hangs import charts, rows
from parsers.hangs.analysis.jobs import all_jobs
from parsers.hangs.facts import facts
from parsers.hangs.findings import findings
from parsers.hangs.records import CALLS
from parsers.hangs.records.frames import STACKS

# A folder that holds one sort of a job's recordings, or one rank's or host's.
_PART_OF_A_JOB = re.compile(
    r"(?:^|/)(?:(?:nccl[-_]?)?(?:fr|flight[-_]?rec(?:order)?|comm_traces?|dumps?|stacks?|py[-_]?spy|faulthandler|ras)"
    r"(?:[-_](?:json|dumps?|traces?|stacks?))?|(?:rank|node|host|worker)[-_]?\d+)$",
    re.IGNORECASE,
)

_RANK = Column("rank", INTEGER, "The global rank.")
_LOCATION = Column("location", PROSE, "The innermost function of the user's code, with its file and line.")


def _recording_of(file: str) -> str:
    folder = folder_of(file)
    while _PART_OF_A_JOB.search(folder):
        folder = folder_of(folder)
    return folder


def _into_evidence(row: Row) -> Target | None:
    evidence: Target | None = row["evidence"]
    return evidence


def _into_all_ranks(row: Row) -> Target | None:
    if row["sequence"] is None:
        return None
    return rows_of(
        "hangs.collectives", {"rank": row["rank"]}, run=row["run"], group=row["group"], sequence=row["sequence"]
    )


RANKS = View(
    "ranks",
    "Where each rank stands, with the culprits first.",
    rows=rows.ranks,
    columns=(
        _RANK,
        Column("host", TEXT, "Where it ran, if a log says."),
        Column(
            "state",
            TEXT,
            "What a culprit did, or suspect, silent or waiting. It is ok in a job that does not hang.",
            order=rows.STATES,
        ),
        Column("last_op", TEXT, "The call that it is stuck in, or else its last.", label="in or after"),
        Column("sequence", INTEGER, "That collective's number within its group.", label="no."),
        Column("waits_for", TEXT, "The ranks that have not reached that call."),
        _LOCATION,
        Column("group", TEXT, "The call's process group.", minor=True),
        Column("pid", INTEGER, "Its process.", minor=True),
        Column("bus_id", TEXT, "Its GPU's PCI address, from NCCL_DEBUG=INFO.", minor=True),
    ),
    sort=ascending("state"),
    charts=(charts.last_collectives, charts.who_waits),
    drill=_into_evidence,
    empty="No line says which rank is which.",
    in_report=True,
)

COLLECTIVES = View(
    "collectives",
    "Every call in the flight recorder's dumps, rank after rank.",
    rows=rows.collectives,
    columns=(
        _RANK,
        Column("group", TEXT, "The process group's name."),
        Column(
            "sequence", INTEGER, "The collective's number within its group. Sends and receives have none.", label="no."
        ),
        Column("op", TEXT, "The operation."),
        Column("sizes", TEXT, "The shapes of its inputs."),
        Column("dtype", TEXT, "The type of its first input."),
        Column("state", TEXT, "scheduled, started or completed. Gloo also marks a call that failed as completed."),
        _LOCATION,
        Column("description", TEXT, "What the group is for.", minor=True),
        Column("peer", INTEGER, "Of a send or receive, counted within the group.", minor=True),
        Column("time_s", AT_SECOND, "When it was issued, since the job's first recorded call.", minor=True),
    ),
    charts=(charts.last_collectives,),
    drill=_into_all_ranks,
    empty="There is no flight-recorder dump with entries.",
    has_rows=lambda data: data.count(CALLS),
)

STACK_GROUPS = View(
    "stacks",
    "The main threads' stacks, each with the ranks that are there. The rarest comes first.",
    rows=rows.stacks,
    columns=(
        Column("ranks", TEXT, "The ranks, or the processes where no name gives a rank."),
        Column("count", COUNT, "How many they are."),
        _LOCATION,
        Column("activity", TEXT, "Communicating, waiting for its GPU or on the host, or in its own code."),
        Column("stack", PROSE, "All frames, the innermost first.", minor=True),
    ),
    sort=ascending("count"),
    charts=(charts.whole_stack,),
    drill=to_source,
    empty="There is no stack from py-spy or faulthandler.",
    has_rows=lambda data: data.count(STACKS),
    in_report=True,
)


def _summary(data: Data) -> str:
    return counted(sum(len(job.ranks) for job in data.derived(all_jobs).values()), "rank")


KIND = Kind(
    "hangs",
    views=(RANKS, COLLECTIVES, STACK_GROUPS),
    inputs="flight-recorder dumps, timeouts, NCCL_DEBUG output, NCCL RAS reports, and py-spy or faulthandler stacks",
    findings=findings,
    facts=facts,
    run_of=_recording_of,
    runs_are_jobs=True,
    summary=_summary,
)
