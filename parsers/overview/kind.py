"""The overview's views."""

from parsers.core.model.columns import BYTES, COUNT, INTEGER, LINE, PATH, PROSE, RUN, TEXT, Column
from parsers.core.model.findings import SEVERITIES, SourceLine, Target, rows_of
from parsers.core.model.registry import kind_named
from parsers.core.model.views import Kind, Row, View, ascending
from parsers.overview import charts, rows


def _into_file(row: Row) -> Target:
    if row["status"] in ("partial", "failed"):
        return rows_of("overview.problems", path=row["path"])
    if row["kind"] is None:
        return SourceLine(row["path"], 1)
    kind = kind_named(row["kind"])
    return rows_of(f"{kind.name}.{kind.views[0].name}", run=kind.run_of(row["path"]))


def _evidence(row: Row) -> Target:
    evidence: Target = row["evidence"]
    return evidence


FINDINGS = View(
    "findings",
    "What is wrong, worst first. Enter opens the rows that prove it.",
    rows=rows.findings,
    columns=(
        Column("severity", TEXT, "error, warning or info.", order=SEVERITIES),
        Column("kind", TEXT, "The kind of log that shows it.", hidden=True),
        RUN,
        Column("rule", TEXT, "The check that found it.", key=True),
        Column("subject", TEXT, "The rank, layer, step, shape or file that it is about.", key=True, hidden=True),
        Column("message", PROSE, "The evidence, and what to try next."),
        Column("title", PROSE, "What is wrong, in half a line.", hidden=True),
        Column("rank", INTEGER, "The rank that it is about.", hidden=True),
        Column("host", TEXT, "The host that it is about.", hidden=True),
        Column("caused_by", TEXT, "The rule and subject of its root cause; empty for a root.", hidden=True),
    ),
    sort=ascending("severity"),
    charts=(charts.finding_in_full,),
    drill=_evidence,
    empty="No findings: nothing looks wrong in what was read.",
)

FILES = View(
    "files",
    "What became of each file, once for each kind that it feeds.",
    rows=rows.files,
    columns=(
        Column("path", PATH, "The file, as reached from the paths given.", key=True),
        Column("kind", TEXT, "The kind of log found in it.", key=True),
        Column("format", TEXT, "The reader that took it."),
        Column("bytes", BYTES, "Size on disk."),
        Column("records", COUNT, "Records read."),
        Column("skipped", COUNT, "Things that look like records and could not be read.", worse="higher"),
        Column(
            "status",
            TEXT,
            "ok, partial, skipped, unrecognised or failed.",
            order=("failed", "partial", "ok", "skipped", "unrecognised"),
        ),
        Column("detail", PROSE, "The cause of the status, or what the reader has to add."),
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
    charts=(charts.problem_in_full,),
    drill=lambda row: SourceLine(row["path"], row["line"] or 1),
    empty="No problems: every record was readable.",
)

KIND = Kind("overview", views=(FINDINGS, FILES, PROBLEMS), inputs="any file")
