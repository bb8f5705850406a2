"""How each attempt of a run ended: by a declared end, by a fault, or not at all."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parsers.training.analysis.attempts import relaunch_lines
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.analysis.root_cause import last_episode, root_of
from parsers.training.analysis.survival import output_goes_on, precedes_only_a_flush
from parsers.training.records import Event, FileTrait, Outcome
from parsers.training.records.faults import GPU_CAUSES, STOPS, Cause, Fault


@dataclass(frozen=True)
class Ending:
    """The end of one attempt."""

    declared: Outcome | None  # by the log itself, once training was over; any fatal fault came after that
    seems_complete: bool  # by a likely end alone, which no fault follows
    root: Fault | None  # the fault that ended it
    fatal: list[Fault]  # the root, and all that came with it
    survived: list[Fault]
    end_line: float  # where the next attempt begins

    @property
    def outcome(self) -> Outcome | None:
        if self.declared:
            return self.declared
        if self.root:
            return outcome_of(self.root)
        return Outcome.SUCCESS if self.seems_complete else None


@dataclass(frozen=True)
class _LastSteps:
    """The lines where an attempt's last two steps are first logged."""

    second_last: float
    last: float
    exist: bool = True


def outcome_of(root: Fault) -> Outcome:
    return Outcome.ABORTED if root.cause in STOPS else Outcome.CRASHED


def endings(log: Log) -> Iterator[Ending]:
    """The ending of the last attempt, after those of the earlier ones that have a fault."""
    # Attempt n, counted from 1, has the lines from bounds[n - 1] up to bounds[n].
    bounds = [0, *sorted({*relaunch_lines(log).tolist(), *_banners_after_a_death(log)}), np.inf]
    fault_lines = [fault.line for fault in log.faults]
    attempts_with_faults = {bisect_right(bounds, line) for line in fault_lines}
    last_attempt = len(bounds) - 1
    for attempt in sorted({*attempts_with_faults, last_attempt}):
        first_line, end_line = bounds[attempt - 1], bounds[attempt]
        faults = log.faults[bisect_left(fault_lines, first_line) : bisect_left(fault_lines, end_line)]
        yield _ending(log, faults, _last_steps(log.main_curve, first_line, end_line), end_line)


def _banners_after_a_death(log: Log) -> Iterator[int]:
    """The lines where a launcher starts again, after a fault that was certainly the job's and with no step since."""
    deaths = [fault.line for fault in log.faults if fault.from_launcher or fault.cause in (*GPU_CAUSES, *STOPS)]
    if not deaths:
        return
    steps = log.main_curve.line if log.main_curve else np.zeros(0, int)
    last_banner = 0
    for banner in log.lines_of(Event.BANNER).tolist():
        deaths_before = bisect_left(deaths, banner)
        last_death = deaths[deaths_before - 1] if deaths_before else 0
        has_step_between = np.searchsorted(steps, banner) > np.searchsorted(steps, last_death)
        if last_death > last_banner and not has_step_between:
            yield banner
        last_banner = banner


def _last_steps(main: Curve | None, first_line: float, end_line: float) -> _LastSteps:
    """An attempt's first line stands in if it logged no step, and its only step for both if it logged one."""
    if not main:
        return _LastSteps(first_line, first_line, exist=False)
    start, stop = np.searchsorted(main.line, [first_line, end_line])
    is_new_step = np.diff(main.position[start:stop], prepend=np.nan) != 0
    if main.axis == "epoch":  # many points share one, and each is progress
        is_new_step[:] = True
    last_two = main.line[start:stop][is_new_step][-2:]
    if not len(last_two):
        return _LastSteps(first_line, first_line, exist=False)
    return _LastSteps(second_last=last_two[0], last=last_two[-1])


def _ending(log: Log, faults: list[Fault], steps: _LastSteps, end_line: float) -> Ending:
    # An end marker counts only if no further step follows it.
    ends = [end for end in log.ends if steps.last <= end.line < end_line]
    certain_ends = [end for end in ends if end.event is Event.END]
    if certain_ends:
        declared = certain_ends[-1].outcome
        candidates = [fault for fault in faults if fault.line > certain_ends[0].line]
    else:
        declared = None
        candidates = _after_training(log, faults, steps)

    fatal = last_episode(candidates)
    is_last_attempt = end_line == np.inf
    if fatal and is_last_attempt and output_goes_on(log, fatal):
        fatal = []
    root = root_of(fatal, was_training=steps.exist) if fatal else None
    fatal_lines = {fault.line for fault in fatal}
    survived = [fault for fault in faults if fault.line not in fatal_lines]
    return Ending(declared, bool(ends) and not fatal, root, fatal, survived, end_line)


def _after_training(log: Log, faults: list[Fault], steps: _LastSteps) -> list[Fault]:
    """The faults after which no step was taken.

    In general those after the last step, but steps can reach the log after the fault that ended them.
    """
    main = log.main_curve
    if not main or log.has_trait(FileTrait.OUT_OF_ORDER):
        return faults  # no step can show that training went on
    earlier = [fault for fault in faults if fault.line < steps.last]
    later = faults[len(earlier) :]
    # A dying process flushes its buffered steps after its traceback, and then the launcher reports its exit.
    only_exits_follow = later and all(fault.cause is Cause.EXIT for fault in later)
    if earlier and only_exits_follow:
        points_before = np.searchsorted(main.line, [fault.line for fault in earlier])
        return faults[np.searchsorted(points_before, points_before[-1]) :]
    within_last_step = [fault for fault in earlier if fault.line > steps.second_last]
    # Other ranks can log one more step after one has died.
    if later or any(fault.cause in (*GPU_CAUSES, *STOPS) for fault in within_last_step):
        return within_last_step + later
    steps_after = len(main) - np.searchsorted(main.line, [fault.line for fault in earlier], side="right")
    flushed = zip(earlier, steps_after.tolist(), strict=True)
    return [fault for fault, count in flushed if precedes_only_a_flush(log, fault, count)]
