"""The rows of the overview's views."""

from collections import defaultdict

import pandas as pd

from parsers.core.loading.results import FileResult
from parsers.core.tables.data import OverviewData
from parsers.core.tables.unread import left_unread
from parsers.core.words import counted
from parsers.overview.causes import FoldedCause, folded_causes
from parsers.overview.findings import JobFinding, all_findings
from parsers.overview.jobs import JobRow, job_rows

_LONGEST_COPYING_NS = 60 * 10**9
_FINDING_COLUMNS = ["severity", "kind", "run", "rule", "subject", "message", "job", "title", "rank", "host", "evidence"]
_FILE_COLUMNS = ["path", "kind", "format", "bytes", "records", "skipped", "status", "detail", "job", "unread"]


def causes(data: OverviewData) -> pd.DataFrame:
    rows = [_cause_row(cause) | {"number": number} for number, cause in enumerate(data.derived(folded_causes))]
    return pd.DataFrame(rows, columns=[*_FINDING_COLUMNS, "jobs", "findings", "explains", "number"])


def _cause_row(cause: FoldedCause) -> dict[str, object]:
    jobs = cause.jobs
    return _finding_row(cause.roots[0]) | {
        "severity": cause.severity,
        "job": jobs[0] if len(jobs) == 1 else counted(len(jobs), "job"),
        "jobs": len(jobs),
        "findings": len(cause.roots) + len(cause.explained),
        "explains": "\n".join("  " * (branch.depth - 1) + branch.text for branch in cause.branches()) or None,
    }


def jobs(data: OverviewData) -> pd.DataFrame:
    written_ns = _last_written_ns(data)
    in_order = sorted(job_rows(data), key=lambda job: (not job.errors, not job.severity, -written_ns[job.job]))
    return pd.DataFrame(in_order, columns=list(JobRow._fields))


def _last_written_ns(data: OverviewData) -> dict[str, int]:
    """For each job; 0 for all if their files have the times of a copy, which say nothing."""
    latest: dict[str, int] = defaultdict(int)
    for result in data.results:
        if result.source.name in data.jobs or result.is_awaited:
            job = data.job_of(result.source.name)
            latest[job] = max(latest[job], data.written_ns[result.source.name])
    span_ns = max(latest.values(), default=0) - min(latest.values(), default=0)
    return latest if span_ns > _LONGEST_COPYING_NS else defaultdict(int)


def findings(data: OverviewData) -> pd.DataFrame:
    rows = [_finding_row(each) for each in data.derived(all_findings)]
    return pd.DataFrame(rows, columns=[*_FINDING_COLUMNS, "caused_by"])


def _finding_row(each: JobFinding) -> dict[str, object]:
    caused_by = f"{each.root.rule} {each.root.subject}" if each.root else None
    return vars(each.finding) | {"kind": each.kind, "job": each.job, "caused_by": caused_by}


def files(data: OverviewData) -> pd.DataFrame:
    unread = set(left_unread(data.results, data.jobs))
    rows = [
        _file_row(result) | {"job": data.jobs.get(result.source.name), "unread": result in unread}
        for result in data.results
    ]
    return pd.DataFrame(rows, columns=_FILE_COLUMNS)


def _file_row(result: FileResult) -> dict[str, object]:
    source = result.source
    return {
        "path": source.name,
        "kind": result.kind,
        "format": result.format,
        "bytes": source.identity.size if source.is_file else None,
        "records": result.records,
        "skipped": result.skipped,
        "status": result.status,
        "detail": result.detail or None,
    }


def problems(data: OverviewData) -> pd.DataFrame:
    rows = [
        (result.source.name, problem.line, problem.problem, problem.text or None)
        for result in data.results
        for problem in result.problems
    ]
    distinct = list(dict.fromkeys(rows))  # damage to a file that feeds two kinds is in both of its results
    return pd.DataFrame(distinct, columns=["path", "line", "problem", "text"])
