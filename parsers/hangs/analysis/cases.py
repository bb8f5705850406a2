"""Each job with its waits and its verdict."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from parsers.core.tables.data import Data
from parsers.hangs.analysis import by_calls, by_reports
from parsers.hangs.analysis.jobs import all_jobs
from parsers.hangs.analysis.model import Job
from parsers.hangs.analysis.verdict import Verdict
from parsers.hangs.analysis.waits import Wait, narrowed_to, waits_of

# From the strongest evidence to the weakest. The first that says anything decides.
_RULES: tuple[Callable[[Job, Sequence[Wait]], Verdict | None], ...] = (
    by_calls.deaths,
    by_reports.dead_by_ras,
    by_calls.disagreements,
    by_reports.unanswered_peer,
    by_calls.latecomers,
    by_calls.holdouts,
    by_reports.stuck_stacks,
    by_calls.blocked_watchdog,
    by_reports.behind_by_ras,
    by_reports.suspects_by_ras,
    by_reports.odd_stacks,
    by_calls.doubts,
)


class Case(NamedTuple):
    job: Job
    waits: list[Wait]
    verdict: Verdict | None  # None if nothing shows a hang
    victims: list[int]  # all that may be waiting, but for the culprits


def all_cases(data: Data) -> dict[str, Case]:
    """By run. Call it through `data.derived`."""
    return {run: _case_of(job) for run, job in data.derived(all_jobs).items()}


def _case_of(job: Job) -> Case:
    waits = waits_of(job)
    verdicts = (rule(job, waits) for rule in _RULES)
    verdict = next(filter(None, verdicts), None)
    culprits = {culprit.rank for culprit in verdict.culprits} if verdict else set()
    victims = [
        number for number, rank in job.ranks.items() if (rank.is_waiting or rank.stack) and number not in culprits
    ]
    return Case(job, [narrowed_to(culprits, wait) for wait in waits], verdict, victims)
