"""How a job ended, from all its logs together: its stdout and stderr, or a log for each rank."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

from parsers.core.tables.data import Data
from parsers.training.analysis.endings import Ending, endings, outcome_of
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.analysis.root_cause import distance_from_cause
from parsers.training.records import Outcome
from parsers.training.records.faults import Cause, Fault

_MOST_OUTPUT_AFTER_LAST_WORDS = 2  # lines, such as the rest of an exception's message


class Death(NamedTuple):
    """The fault that ended the last attempt in one log."""

    log: Log
    fault: Fault


@dataclass(frozen=True)
class Verdict:
    """One job's logs, each with the endings of its attempts."""

    endings: dict[Log, list[Ending]]

    @cached_property
    def deaths(self) -> list[Death]:
        """The likeliest cause of the others first."""
        found = [Death(log, last.root) for log, (*_, last) in self.endings.items() if last.root]
        return sorted(found, key=_likeliest_cause_first)

    @cached_property
    def declared(self) -> Outcome | None:
        """The end that one log declares. It does not hold if another log died in the midst of its own steps."""
        last_endings = {log: last for log, (*_, last) in self.endings.items()}
        died_training = any(log.main_curve and last.root and not last.declared for log, last in last_endings.items())
        outcomes = {last.declared for last in last_endings.values() if last.declared}
        seems_complete = any(last.seems_complete for last in last_endings.values())
        if seems_complete and all(map(_may_be_outlived, self.deaths)):
            outcomes.add(Outcome.SUCCESS)
        if died_training or not outcomes:
            return None
        return Outcome.ABORTED if Outcome.ABORTED in outcomes else Outcome.SUCCESS

    @property
    def root(self) -> Fault | None:
        """What ended the job before its time."""
        return self.deaths[0].fault if self.deaths and not self.declared else None

    @property
    def status(self) -> Outcome | None:
        """None if no log shows an end, and none would: nothing is known of how their formats end."""
        if self.declared:
            return self.declared
        if self.root:
            return outcome_of(self.root)
        return Outcome.UNFINISHED if any(log.would_show_its_end for log in self.endings) else None


def verdicts_by_job(data: Data) -> dict[str, Verdict]:
    """Call it through `data.derived`."""
    by_job: dict[str, dict[Log, list[Ending]]] = defaultdict(dict)
    for log in all_logs(data):
        data.monitor.advance()
        by_job[data.job_of(log.run)][log] = list(endings(log))
    return {job: Verdict(own) for job, own in by_job.items()}


def verdict_on(data: Data, log: Log) -> Verdict:
    return data.derived(verdicts_by_job)[data.job_of(log.run)]


def _may_be_outlived(death: Death) -> bool:
    """Whether a fault in one file may have come before the last steps in another."""
    output_follows = death.log.output_lines - death.fault.output_before > _MOST_OUTPUT_AFTER_LAST_WORDS
    is_of_one_process = death.fault.cause is Cause.EXCEPTION and death.fault.rank is None
    return death.fault.may_be_handled or (is_of_one_process and output_follows)


def _likeliest_cause_first(death: Death) -> tuple[bool, int, float]:
    fault = death.fault
    may_be_harmless = fault.may_be_handled and not death.log.main_curve and fault.rank is None
    return may_be_harmless, distance_from_cause(fault), fault.time_s or inf
