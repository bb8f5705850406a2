"""How a job ended, from all its logs together: its stdout and stderr, or a log for each rank."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

from parsers.core.sources.file_names import rank_in_name
from parsers.core.tables.data import Data
from parsers.training.analysis.endings import Ending, endings, outcome_of
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.analysis.root_cause import distance_from_cause, is_victims
from parsers.training.analysis.survival import may_precede_other_files_end
from parsers.training.records import Outcome
from parsers.training.records.faults import Fault

_FEWEST_VICTIMS = 2  # for the one rank without an error to stand out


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
        if seems_complete and all(may_precede_other_files_end(*death) for death in self.deaths):
            outcomes.add(Outcome.SUCCESS)
        if died_training or not outcomes:
            return None
        return Outcome.ABORTED if Outcome.ABORTED in outcomes else Outcome.SUCCESS

    @property
    def root(self) -> Fault | None:
        """What ended the job before its time."""
        return self.deaths[0].fault if self.deaths and not self.declared else None

    @property
    def silent_rank(self) -> Log | None:
        """The log of the only rank that reports nothing, where all the others were waiting for one."""
        if not self.root or not is_victims(self.root):
            return None
        complaining = {rank_in_name(death.log.run) for death in self.deaths} - {None}
        by_rank = {rank_in_name(log.run): log for log in self.endings if log.main_curve}
        silent = {rank: log for rank, log in by_rank.items() if rank is not None and rank not in complaining}
        stands_out = len(silent) == 1 and len(complaining) >= _FEWEST_VICTIMS
        return silent.popitem()[1] if stands_out else None

    @property
    def status(self) -> Outcome | None:
        """None if no log shows an end, and none would: nothing is known of how their formats end."""
        if self.declared:
            return self.declared
        if self.root:
            return outcome_of(self.root)
        return Outcome.UNFINISHED if any(log.would_show_its_end for log in self.endings) else None


def all_verdicts(data: Data) -> list[Verdict]:
    """One for each job, as a rule. Call it through `data.derived`."""
    return [verdict for job in data.parts() for verdict in job.derived(_verdicts_on_one_job)]


def _verdicts_on_one_job(data: Data) -> list[Verdict]:
    job = {}
    for log in all_logs(data):
        data.monitor.advance()
        job[log] = list(endings(log))
    return [Verdict(launch) for launch in _launches(job)] if job else []


def verdict_on(data: Data, log: Log) -> Verdict:
    return data.derived(_verdicts_by_run)[log.run]


def _verdicts_by_run(data: Data) -> dict[str, Verdict]:
    return {log.run: verdict for verdict in data.derived(all_verdicts) for log in verdict.endings}


def _launches(job: dict[Log, list[Ending]]) -> list[dict[Log, list[Ending]]]:
    """Splits logs whose names only suggested one launch: ranks of one cannot finish while another dies halfway."""
    trained = {log: (log.main_curve.position[-1], last) for log, (*_, last) in job.items() if log.main_curve}
    died_at = [position for position, last in trained.values() if last.root and not last.declared]
    finished = [
        log
        for log, (position, last) in trained.items()
        if last.outcome is Outcome.SUCCESS and died_at and position > max(died_at)
    ]
    rest = {log: own for log, own in job.items() if log not in finished}
    return [rest, *({log: job[log]} for log in finished)]


def _likeliest_cause_first(death: Death) -> tuple[bool, int, float]:
    fault = death.fault
    may_be_harmless = fault.may_be_handled and not death.log.main_curve and fault.rank is None
    return may_be_harmless, distance_from_cause(fault), fault.time_s or inf
