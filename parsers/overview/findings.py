"""The findings of every kind, and those about the files themselves, each with its job and its root cause."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from parsers.core.loading.results import damage_message
from parsers.core.model.findings import SEVERITIES, Finding, FindingKey, rows_of
from parsers.core.model.registry import kind_named, kind_names
from parsers.core.tables.data import Data, OverviewData
from parsers.core.tables.judging import judgement
from parsers.overview.explanations import explained
from parsers.overview.explanations.job_facts import JobFacts


class JobFinding(NamedTuple):
    kind: str | None  # None for a file that failed before any kind knew it
    job: str
    finding: Finding
    root: Finding | None = None  # at the top of its causes; None if it is a root itself


def all_findings(data: OverviewData) -> list[JobFinding]:
    """Worst first; within a severity, in the order that each kind gives. Call it through `data.derived`."""
    found = [*_findings_of_kinds(data), *_damaged_files(data)]
    facts = _facts_by_job(data)
    found = [each._replace(finding=explained(each.finding, facts[each.job])) for each in found]
    by_key = {each.finding.key: each.finding for each in found}
    with_roots = [each._replace(root=_root_of(each.finding, by_key)) for each in found]
    return sorted(with_roots, key=lambda each: SEVERITIES.index(each.finding.severity))


def jobs_of_runs(data: Data) -> dict[str, str]:
    return {run: data.job_of(file) for file, run in data.runs.items()}


def _findings_of_kinds(data: OverviewData) -> Iterator[JobFinding]:
    for own in data.kinds:
        job_of = own.derived(jobs_of_runs)
        for finding in judgement(own).findings:
            yield JobFinding(own.kind.name, job_of[finding.run], finding)


def _damaged_files(data: OverviewData) -> Iterator[JobFinding]:
    """One finding for each file, however many kinds it feeds."""
    damaged = {result.source.name: result for result in data.results if result.damaged}
    for path, result in damaged.items():
        title = "A file was read in part" if result.status == "partial" else "A file could not be read"
        is_of_a_set = any(kind_named(kind).set_of(path) for kind in kind_names())
        finding = Finding(
            severity="error" if is_of_a_set else "warning",  # a checkpoint cannot be loaded without one shard
            run=_run_of(data, path, result.kind),
            rule="damaged_file",
            subject=path,
            message=damage_message(result),
            evidence=rows_of("overview.problems", path=path),
            title=title,
            likeness="cut short" if result.ends_within_a_line else None,
        )
        yield JobFinding(result.kind, data.job_of(path), finding)


def _run_of(data: OverviewData, path: str, kind_name: str | None) -> str:
    if kind_name is None:
        return path
    kind = kind_named(kind_name)
    return data.job_of(path) if kind.runs_are_jobs else kind.run_of(path)


def _facts_by_job(data: OverviewData) -> dict[str, JobFacts]:
    cut_short = frozenset(result.source.name for result in data.results if result.ends_within_a_line)
    facts = defaultdict(list)
    for own in data.kinds:
        job_of = own.derived(jobs_of_runs)
        for fact in judgement(own).facts:
            facts[job_of[fact.run]].append(fact)
    by_job = {job: JobFacts(own_facts, cut_short) for job, own_facts in facts.items()}
    return defaultdict(lambda: JobFacts((), cut_short), by_job)


def _root_of(finding: Finding, by_key: dict[FindingKey, Finding]) -> Finding | None:
    """None too if the explanations go round in a circle."""
    root = None
    passed = {finding.key}
    while finding.caused_by is not None and finding.caused_by in by_key:
        if finding.caused_by in passed:
            return None
        passed.add(finding.caused_by)
        root = finding = by_key[finding.caused_by]
    return root
