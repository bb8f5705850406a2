"""One row for each job: how it ended, and the worst that was found in it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from parsers.core.model.facts import Progress
from parsers.core.model.findings import Target, rows_of
from parsers.core.tables.data import OverviewData
from parsers.core.tables.judging import judgement
from parsers.overview.findings import JobFinding, all_findings, jobs_of_runs

STILL_READING = "Still being read"


class JobRow(NamedTuple):
    job: str
    status: str | None
    ending: str | None
    files: int
    kinds: str | None
    duration_s: float | None
    errors: int
    warnings: int
    headline: str | None
    steps: float | None
    final_loss: float | None
    loss_trend: tuple[float, ...] | None
    severity: str | None  # of its worst error or warning
    evidence: Target


def job_rows(data: OverviewData) -> Iterator[JobRow]:
    files: dict[str, set[str]] = defaultdict(set)
    kinds: dict[str, dict[str, None]] = defaultdict(dict)
    for result in data.results:
        if job := data.jobs.get(result.source.name):
            files[job].add(result.source.name)
            if result.kind:
                kinds[job][result.kind] = None
    findings = defaultdict(list)
    for each in data.derived(all_findings):
        findings[each.job].append(each)
    progress = _progress_by_job(data)
    for job, own_files in files.items():
        if job in data.unfinished_jobs:  # the cause may be in what is missing
            yield _job_row(job, len(own_files), list(kinds[job]), [], [])._replace(headline=STILL_READING)
        else:
            yield _job_row(job, len(own_files), list(kinds[job]), progress[job], findings[job])


def _progress_by_job(data: OverviewData) -> dict[str, list[Progress]]:
    by_job = defaultdict(list)
    for own in data.kinds:
        job_of = own.derived(jobs_of_runs)
        for progress in judgement(own).progress:
            by_job[job_of[progress.run]].append(progress)
    return by_job


def _job_row(job: str, files: int, kinds: list[str], runs: list[Progress], findings: list[JobFinding]) -> JobRow:
    furthest = runs[0] if runs else None
    severities = [each.finding.severity for each in findings]
    alarms = [each for each in findings if each.finding.severity != "info"]
    worst = (alarms[0].root or alarms[0].finding) if alarms else None
    return JobRow(
        job=job,
        status=furthest.status if furthest else None,
        ending=furthest.ending if furthest else None,
        files=files,
        kinds=" ".join(kinds) or None,
        duration_s=max((run.duration_s for run in runs if run.duration_s is not None), default=None),
        errors=severities.count("error"),
        warnings=severities.count("warning"),
        headline=worst.title if worst else _quiet_headline(furthest),
        steps=furthest.steps if furthest else None,
        final_loss=furthest.final_loss if furthest else None,
        loss_trend=furthest.loss_trend if furthest else None,
        severity=alarms[0].finding.severity if alarms else None,
        evidence=worst.evidence if worst else rows_of("overview.files", job=job),
    )


def _quiet_headline(run: Progress | None) -> str | None:
    return run.ending.capitalize() if run and run.ending else None
