"""What a kind finds in its jobs. A job whose files are as they were is not judged again."""

from collections.abc import Collection
from dataclasses import dataclass

from parsers.core.loading.cache.storage import digest
from parsers.core.model.facts import Fact, Progress
from parsers.core.model.findings import Finding
from parsers.core.tables.data import Data


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]
    facts: list[Fact]
    progress: list[Progress]


def judgement(data: Data) -> Judgement:
    return data.derived(_judgement)


def _judgement(data: Data) -> Judgement:
    whole = Judgement([], [], [])
    for part in data.parts():
        data.monitor.advance()
        own = part.derived(_of_a_part)
        whole.findings.extend(own.findings)
        whole.facts.extend(own.facts)
        whole.progress.extend(own.progress)
    whole.findings.extend(data.kind.findings_across_jobs(data))
    if data.judgement_cache:
        data.judgement_cache.save()
    return whole


def judge_early(data: Data, but: Collection[str]) -> None:
    """Does the part of `judgement`'s work that will still hold when more files are read. `but` are jobs to leave."""
    if not data.kind.judges_jobs_apart:
        return
    for part in data.parts():
        if not any(job in but for job in part.jobs.values()):
            part.derived(_of_a_part)


def _of_a_part(part: Data) -> Judgement:
    if not part.judgement_cache or not _lasts(part):
        return _judged(part)
    key = f"{part.kind.name} {part.results[0].source.name}"
    state = _state(part)
    found = part.judgement_cache.get(key, state, Judgement)
    if found is None:
        found = _judged(part)
        part.judgement_cache.put(key, state, found)
    return found


def _lasts(part: Data) -> bool:
    if part.kind.findings_ask_the_disk or not part.results:
        return False
    return all(result.lasting for result in part.results)


def _judged(part: Data) -> Judgement:
    return Judgement(part.own_findings(), list(part.kind.facts(part)), list(part.kind.progress(part)))


def _state(part: Data) -> str:
    """All that a judgement follows from, apart from the code."""
    files = [(result.source, result.deferred, part.job_of(result.source.name)) for result in part.results]
    return digest(files, sorted(part.options.items()))
