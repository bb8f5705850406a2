"""The overview's views."""

from dataclasses import replace

from parsers.core.model.columns import (
    BOOLEAN,
    BYTES,
    COUNT,
    INTEGER,
    LINE,
    NUMBER,
    PATH,
    PROSE,
    RUN,
    SECONDS,
    TEXT,
    Column,
)
from parsers.core.model.findings import SEVERITIES, SourceLine, Target, rows_of
from parsers.core.model.registry import kind_named
from parsers.core.model.views import Kind, Row, View, ascending
from parsers.core.tables.data import Data
from parsers.overview import charts, rows


def _into_file(row: Row) -> Target:
    if row["status"] in ("partial", "failed"):
        return rows_of("overview.problems", path=row["path"])
    if row["kind"] is None:
        return SourceLine(row["path"], 1)
    kind = kind_named(row["kind"])
    run = row["job"] if kind.runs_are_jobs else kind.run_of(row["path"])
    return rows_of(f"{kind.name}.{kind.views[0].name}", run=run)


def _evidence(row: Row) -> Target:
    evidence: Target = row["evidence"]
    return evidence


_SEVERITY = Column("severity", TEXT, "error, warning or info.", order=SEVERITIES)
_KIND = Column("kind", TEXT, "The kind of log that shows it.", hidden=True)
_RULE = Column("rule", TEXT, "The check that found it.", key=True)
_SUBJECT = Column("subject", TEXT, "The rank, layer, step, shape or file that it is about.", key=True, hidden=True)
_MESSAGE = Column("message", PROSE, "The evidence, and what to try next.", hidden=True)
_TITLE = Column("title", PROSE, "What is wrong, in half a line.")
_RANK = Column("rank", INTEGER, "The rank that it is about.", hidden=True)
_HOST = Column("host", TEXT, "The host that it is about.", hidden=True)
_JOB = Column("job", PATH, "The launch that left the file.", hidden=True)
_MOST_KINDS_CHARTED = 3
_NO_FINDINGS = "No findings: nothing looks wrong in what was read."

CAUSES = View(
    "causes",
    "What is wrong, one row for each root cause. Enter opens the rows that prove it.",
    rows=rows.causes,
    columns=(
        replace(_SEVERITY, help="The worst among the findings that are folded here."),
        Column("job", PATH, "The job, or how many jobs failed alike."),
        Column("findings", COUNT, "The rows of overview.findings that are folded here.", hidden=True),
        _TITLE,
        _MESSAGE,
        Column("explains", PROSE, "What is folded under it, a line for each sort.", hidden=True),
        Column("jobs", COUNT, "Jobs with this cause.", hidden=True),
        _KIND,
        replace(RUN, help="The run of the first finding, whose message is shown.", hidden=True),
        replace(_RULE, hidden=True),
        _SUBJECT,
        _RANK,
        _HOST,
    ),
    sort=ascending("severity"),
    charts=(charts.cause_in_full, charts.evidence, charts.of_the_job(0)),
    drill=_evidence,
    empty=_NO_FINDINGS,
)

JOBS = View(
    "jobs",
    "Each launch, how it ended, and the worst that was found in it. Those with errors come first, then the newest.",
    rows=rows.jobs,
    columns=(
        Column("job", PATH, "Its only file, the common part of its files' names, or its folder.", key=True),
        Column(
            "status",
            TEXT,
            "As in training.runs; empty if it has no training log, or its end cannot be told.",
            order=("crashed", "aborted", "unfinished", "success"),
        ),
        Column("ending", TEXT, "What ended it early, such as time limit, planned stop or out of memory.", hidden=True),
        Column("files", COUNT, "Files that belong to it.", hidden=True),
        Column("kinds", TEXT, "The kinds of log in them.", hidden=True),
        Column("steps", COUNT, "Steps of the training run that speaks for it.", minor=True),
        Column(
            "final_loss", NUMBER, "That run's last loss.", label="loss", trend="loss_trend", is_mixed=True, minor=True
        ),
        Column("duration_s", SECONDS, "That of its longest training run.", label="took", pooled="sum", minor=True),
        Column("errors", COUNT, "Findings that are errors.", worse="higher", hidden=True),
        Column("warnings", COUNT, "Findings that are warnings.", worse="higher", hidden=True),
        Column("headline", PROSE, "The title of its worst root cause, or else what ended it early."),
    ),
    charts=(charts.job_in_full, charts.evidence, *map(charts.of_the_job, range(_MOST_KINDS_CHARTED))),
    drill=_evidence,
    empty="No log of a known kind was found.",
)

FINDINGS = View(
    "findings",
    "Every finding, worst first, with those that another explains. Enter opens the rows that prove it.",
    rows=rows.findings,
    columns=(
        _SEVERITY,
        _KIND,
        RUN,
        _RULE,
        _SUBJECT,
        _MESSAGE,
        _JOB,
        _TITLE,
        _RANK,
        _HOST,
        Column("caused_by", TEXT, "The rule and subject of its root cause; empty for a root.", hidden=True),
    ),
    sort=ascending("severity"),
    charts=(charts.finding_in_full, charts.evidence),
    drill=_evidence,
    empty=_NO_FINDINGS,
)

FILES = View(
    "files",
    "What became of each file, once for each kind that it feeds.",
    rows=rows.files,
    columns=(
        Column("path", PATH, "The file, as reached from the paths given.", key=True),
        Column("kind", TEXT, "The kind of log found in it.", key=True),
        Column("format", TEXT, "The reader that took it."),
        Column("bytes", BYTES, "Size on disk.", pooled="sum"),
        Column("records", COUNT, "Records read."),
        Column("skipped", COUNT, "Things that look like records and could not be read.", worse="higher"),
        Column(
            "status",
            TEXT,
            "ok, partial, skipped, unrecognised or failed.",
            order=("failed", "partial", "ok", "skipped", "unrecognised"),
        ),
        Column("detail", PROSE, "The cause of the status, or what the reader has to add."),
        _JOB,
        Column("unread", BOOLEAN, "It was not read and may matter, so it fails `check --strict`.", hidden=True),
    ),
    sort=ascending("status"),
    charts=(charts.file_in_full,),
    drill=_into_file,
    empty="There are no files under the paths given.",
)

PROBLEMS = View(
    "problems",
    "Each line or region that could not be read.",
    rows=rows.problems,
    columns=(
        Column("path", PATH, "The file."),
        LINE,
        Column("problem", PROSE, "The cause."),
        Column("text", PROSE, "The first 200 characters of what stands there."),
    ),
    charts=(charts.problem_in_full, charts.damaged_lines),
    drill=lambda row: SourceLine(row["path"], row["line"] or 1),
    empty="No problems: every record was readable.",
    has_rows=lambda data: any(result.problems for result in data.results),
)


def _opening_view(data: Data) -> str:
    more_may_come = any(result.is_awaited for result in data.results)
    return (JOBS if more_may_come or len(set(data.jobs.values())) > 1 else CAUSES).name


KIND = Kind(
    "overview",
    views=(JOBS, CAUSES, FINDINGS, FILES, PROBLEMS),
    inputs="any file",
    bare_name_means="findings",
    opening_view=_opening_view,
)
