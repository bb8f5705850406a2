"""Which of the faults at the end of a log ended the job.

One death brings on many reports: peers lose their connection, a watchdog aborts, the launcher prints a traceback of
its own. And a job can outlive a fault. So the reasoning starts at the end, and goes back only until it has a reason.
An episode is a run of faults with little other output between them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from parsers.training.analysis.survival import LAST_WORDS, is_surely_fatal
from parsers.training.records.faults import GPU_CAUSES, STOPS, TIMEOUTS, Cause, Fault

_OWN_ERRORS = (
    Cause.OUT_OF_MEMORY,
    Cause.HOST_OUT_OF_MEMORY,
    Cause.DEVICE_ASSERTION,
    Cause.CUDA,
    Cause.NCCL_CALL,
    Cause.EXCEPTION,
    Cause.BAD_COMMAND,
)
# Echoes report that something failed, and not why. Where a log has nothing else, the earlier one here says more.
_ECHOES = (
    Cause.NCCL,
    Cause.LOST_WORKER,
    Cause.ABORT,
    Cause.LOST_PEER,
    Cause.ERROR_MESSAGE,
    Cause.EXCEPTION,  # a launcher's
    Cause.TRACEBACK,
    Cause.EXIT,
)
_REQUEUES = (Cause.PREEMPTED, Cause.NODE_FAILURE)
_SCHEDULERS_STOPS = (*_REQUEUES, Cause.TIME_LIMIT, Cause.CANCELLED)
_UNEXPLAINED_STOPS = (Cause.CANCELLED, Cause.TERMINATED)
# Between the files of one job nothing shows the order, so an earlier cause here is taken to explain a later one.
_FROM_CAUSE_TO_EFFECT = (
    *_OWN_ERRORS,
    Cause.PLANNED_STOP,
    Cause.NODE_FAILURE,
    Cause.PREEMPTED,
    Cause.INTERRUPT,
    Cause.SIGNAL,
    Cause.KILLED,
    *TIMEOUTS,
    Cause.TIME_LIMIT,
    Cause.CANCELLED,
)


def is_echo(fault: Fault) -> bool:
    if fault.cause is Cause.EXCEPTION:
        return fault.from_launcher
    return fault.cause in _ECHOES


def is_victims(fault: Fault) -> bool:
    """Whether the process only waited for another, or lost it."""
    return fault.cause in (*TIMEOUTS, Cause.LOST_PEER)


def is_own_error(fault: Fault) -> bool:
    return fault.cause in _OWN_ERRORS and not is_echo(fault)


def distance_from_cause(fault: Fault) -> int:
    """Orders the faults that ended the files of one job: the least is the likeliest to have caused the others."""
    if is_echo(fault):
        return len(_FROM_CAUSE_TO_EFFECT) + _ECHOES.index(fault.cause)
    if fault.cause is Cause.TERMINATED:  # as a launcher ends the ranks that are left
        return len(_FROM_CAUSE_TO_EFFECT) + len(_ECHOES)
    return _FROM_CAUSE_TO_EFFECT.index(fault.cause)


def last_episode(faults: Sequence[Fault]) -> list[Fault]:
    """The faults that belong to the end. If those are only echoes, earlier ones that may explain them are added."""
    episodes = _episodes(faults)
    latest_first = episodes[-1:]
    for earlier in reversed(episodes[:-1]):
        if _has_its_reason(latest_first[-1]):
            break
        latest_first.append(list(filter(is_surely_fatal, earlier)))
    return [fault for episode in reversed(latest_first) for fault in episode]


def root_of(episode: Sequence[Fault], was_training: bool) -> Fault:
    """The fault that brought on the others, with the rank and host that any of them gives for it."""
    root = _first_reason(episode, was_training) or _best_echo(episode)
    # The scheduler reports its kill for memory last of all, whatever the victims made of it.
    memory_notices = [fault for fault in episode if fault.cause is Cause.HOST_OUT_OF_MEMORY]
    has_other_reason = is_own_error(root) and root.cause is not Cause.EXCEPTION
    if memory_notices and not has_other_reason:
        root = memory_notices[0]
    if root.cause is Cause.HOST_OUT_OF_MEMORY and root.rank is None:
        root = next((notice for notice in memory_notices if notice.host), root)
    return _located(root, episode)


def _episodes(faults: Sequence[Fault]) -> list[list[Fault]]:
    episodes = [[fault] for fault in faults[:1]]
    has_timed_out = False
    for earlier, fault in pairwise(faults):
        has_timed_out = has_timed_out or earlier.cause is Cause.NCCL_TIMEOUT
        # Ranks that abort at once garble each other's stacks, which then look like ordinary output.
        is_going_down = has_timed_out and _follows_any_death(fault)
        has_gone_on = fault.output_before - earlier.output_before > LAST_WORDS and not is_going_down
        if has_gone_on or _is_of_next_launch(earlier, fault):
            episodes.append([])
            has_timed_out = False
        episodes[-1].append(fault)
    return episodes


def _is_of_next_launch(earlier: Fault, fault: Fault) -> bool:
    """Whether an error comes when the launch of the fault before it was already over."""
    is_schedulers_note = fault.cause is Cause.HOST_OUT_OF_MEMORY
    if not is_own_error(fault) or fault.may_be_handled or is_schedulers_note:
        return False
    was_requeued = earlier.cause in _REQUEUES and fault.output_before > earlier.output_before
    return earlier.is_launchers_root or was_requeued


def _follows_any_death(fault: Fault) -> bool:
    return is_echo(fault) or fault.cause in (*TIMEOUTS, Cause.KILLED, *_UNEXPLAINED_STOPS)


def _has_its_reason(episode: Sequence[Fault]) -> bool:
    """Whatever comes after a timeout is its effect, or only clears up."""
    reasons = [fault for fault in episode if not is_echo(fault)]
    return bool(reasons) and reasons[0].cause not in TIMEOUTS


def _first_reason(episode: Sequence[Fault], was_training: bool) -> Fault | None:
    reasons = _without_harmless([fault for fault in episode if not is_echo(fault)], was_training)
    if not reasons:
        return None
    first = reasons[0]
    if first.cause in STOPS:
        return _stop(reasons, episode)
    ranks = {fault.rank for fault in reasons}
    ran_in_parallel = len(ranks) > 1 or any(fault.from_launcher for fault in episode)
    if ran_in_parallel or first.cause is Cause.DEVICE_ASSERTION or not is_own_error(first):
        return first
    # A single process dies once, so of several errors in a row the others are of earlier commands.
    last_error = [fault for fault in reasons if is_own_error(fault)][-1]
    only_follows_first = first.cause in GPU_CAUSES and last_error.cause in (*GPU_CAUSES, Cause.HOST_OUT_OF_MEMORY)
    return first if only_follows_first else last_error


def _without_harmless(reasons: list[Fault], was_training: bool) -> list[Fault]:
    """Leaves out the errors that the job may have lived through, if it has another reason to have ended."""
    # Where ranks carry labels, or the scheduler had to end the job, an error without a label is some helper's.
    has_labelled_error = any(fault.rank is not None and is_own_error(fault) for fault in reasons)
    was_ended_by_scheduler = any(fault.cause in _SCHEDULERS_STOPS for fault in reasons)
    may_have_helpers = (has_labelled_error or was_ended_by_scheduler) and not was_training
    others = [fault for fault in reasons if not _may_be_harmless(fault, may_have_helpers)]
    only_cleared_up = all(fault.cause is Cause.TERMINATED for fault in others)
    return reasons if only_cleared_up else others


def _may_be_harmless(fault: Fault, may_have_helpers: bool) -> bool:
    if fault.cause not in (Cause.EXCEPTION, Cause.BAD_COMMAND):
        return False
    return fault.may_be_handled or (may_have_helpers and fault.rank is None)


def _stop(reasons: Sequence[Fault], episode: Sequence[Fault]) -> Fault | None:
    """The most telling notice of a stop. None if it only cleared up after a process that had failed."""
    stops = [fault for fault in reasons if fault.cause in STOPS]
    stop = min(stops, key=lambda fault: STOPS.index(fault.cause))
    before = [fault for fault in episode if fault.line < stops[0].line]
    followed_an_exit = any(fault.cause in (Cause.EXIT, Cause.ABORT) for fault in before)
    return None if stop.cause in _UNEXPLAINED_STOPS and followed_an_exit else stop


def _best_echo(episode: Sequence[Fault]) -> Fault:
    echoes = [fault for fault in episode if is_echo(fault)]
    best = min(echoes, key=distance_from_cause)
    if best.cause is not Cause.LOST_PEER or best.rank is None:
        return best
    # The peer that was lost is the one that exited without complaining.
    complaining = {fault.rank for fault in echoes if fault.cause is Cause.LOST_PEER}
    silent = [fault for fault in echoes if fault.is_launchers_root and fault.rank not in complaining]
    return silent[0] if silent else best


def _located(root: Fault, episode: Sequence[Fault]) -> Fault:
    """Fills in the rank and host from torchrun's summary."""
    summary = [fault for fault in episode if fault.local_rank is not None]
    first_failures = [fault for fault in summary if fault.is_launchers_root]
    if root.cause in STOPS or root in summary:
        return root
    if root.from_launcher:
        same_death = [fault for fault in first_failures if (fault.cause, fault.signal) == (root.cause, root.signal)]
    elif root.rank is None:
        same_death = first_failures if len(first_failures) == 1 else []
    else:
        same_death = [fault for fault in summary if fault.rank == root.rank]
    if not same_death:
        return root
    named = same_death[0]
    return replace(root, rank=named.rank, local_rank=named.local_rank, host=named.host)
