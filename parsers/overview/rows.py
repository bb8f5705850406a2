"""The rows of the overview's views."""

import pandas as pd

from parsers.core.loading.results import FileResult
from parsers.core.model.findings import FindingKey
from parsers.core.tables.data import OverviewData
from parsers.overview.findings import all_findings


def findings(data: OverviewData) -> pd.DataFrame:
    rows = [
        {"kind": kind, **vars(finding), "caused_by": _name_of(finding.caused_by)} for kind, finding in all_findings(data)
    ]
    columns = ["severity", "kind", "run", "rule", "subject", "message", "title", "rank", "host", "caused_by"]
    return pd.DataFrame(rows, columns=[*columns, "evidence"])


def _name_of(key: FindingKey | None) -> str | None:
    return f"{key.rule} {key.subject}" if key else None


def files(data: OverviewData) -> pd.DataFrame:
    rows = [_file_row(result) for result in data.results]
    return pd.DataFrame(rows, columns=["path", "kind", "format", "bytes", "records", "skipped", "status", "detail"])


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
