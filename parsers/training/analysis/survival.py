"""Whether a job lived on after a fault. A later step proves it; where there is none, the amount of output must do."""

from collections.abc import Sequence

from parsers.training.analysis.logs import Log
from parsers.training.records.faults import GPU_CAUSES, Cause, Fault

# How many ordinary lines can follow a death, at most.
LAST_WORDS = 10  # the rest of a message, a closing progress bar, the other ranks' last lines
_AFTERMATH = 200  # those, and a job script's or the scheduler's epilogue
_LAST_BUFFER = 400  # the 8 kB of stdout that Python holds back


def is_surely_fatal(fault: Fault) -> bool:
    """Whether it ended a process. Programs catch GPU errors too, but seldom get further."""
    if fault.cause is Cause.ERROR_MESSAGE:
        return False
    return not fault.may_be_handled or fault.cause in GPU_CAUSES


def output_goes_on(log: Log, episode: Sequence[Fault]) -> bool:
    """Whether the job lived through faults that no step follows."""
    output_after = _output_after(log, episode[-1])
    fatal = [fault for fault in episode if is_surely_fatal(fault)]
    if not fatal:
        return output_after > LAST_WORDS
    # Where a log has steps, only a step shows that training goes on.
    is_beyond_doubt = log.main_curve is not None or any(fault.cause in GPU_CAUSES for fault in fatal)
    return not is_beyond_doubt and output_after > _AFTERMATH


def may_precede_other_files_end(log: Log, fault: Fault) -> bool:
    """Whether a fault in one file may have come before the last steps in another."""
    if not is_surely_fatal(fault):
        return True
    may_be_a_helpers = fault.cause is Cause.EXCEPTION and fault.rank is None
    return may_be_a_helpers and _output_after(log, fault) > LAST_WORDS


def precedes_only_a_flush(log: Log, fault: Fault, steps_after: int) -> bool:
    """Whether the steps after a fault are from the buffer of the process that died of it."""
    if not log.traits.is_buffered or fault.may_be_handled:
        return False
    if fault.flushes_late:
        return _output_after(log, fault) <= _LAST_BUFFER
    return steps_after <= 1 and _output_after(log, fault) <= LAST_WORDS


def _output_after(log: Log, fault: Fault) -> int:
    return log.output_lines - fault.output_before
