"""Verdicts from the ranks' deaths and collectives. Each function returns None if it has nothing to say."""

from collections.abc import Sequence

from parsers.core.readers.wall_clock import seconds_between
from parsers.hangs.analysis.mismatches import Mismatch, has_skipped, mismatches_of
from parsers.hangs.analysis.model import Job, Rank
from parsers.hangs.analysis.verdict import Culprit, Deed, Doubt, Verdict
from parsers.hangs.analysis.waits import Wait, in_cycles
from parsers.hangs.records import DEFAULT_GROUP
from parsers.hangs.records.names import ROOTED_OPS
from parsers.hangs.records.signs import KILLED, Seen, Sign

_OF_A_TIMEOUT = (Seen.TIMEOUT, Seen.PROGRESS, Seen.DUMP_SIGNAL, Seen.BLOCKED)
_FATAL_SIGNALS = (-4, -7, -8, -11)  # ILL, BUS, FPE and SEGV. An abort is how a watchdog ends a victim.


def deaths(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """A rank's own error or kill beats any timeout, unless that rank was itself waiting, or a peer's call misled it."""
    dead = _own_deaths(job)
    for wait in waits:
        if set(wait.absent) - set(dead):
            dead = {number: sign for number, sign in dead.items() if number not in wait.waiting}
    awaited = {
        number: wait.call for wait in sorted(waits, key=lambda wait: len(wait.waiting)) for number in wait.awaited
    }
    has_victims = job.timeouts or (job.has_dumps and job.has_failed) or (awaited.keys() & dead and not job.seems_to_run)
    if not dead or not has_victims or len(dead) > len(job.ranks) / 2:
        return None
    odd = {number for mismatch in mismatches_of(job) for number in mismatch.odd}
    if odd and not odd.intersection(dead):
        return None
    only_call = waits[0].call if len(waits) == 1 else None
    return Verdict(
        [Culprit(number, Deed.DIED, awaited.get(number, only_call), sign=sign) for number, sign in dead.items()]
    )


def _own_deaths(job: Job) -> dict[int, Sign]:
    first_timeout_s = min((sign.wall_s for sign in job.timeouts if sign.wall_s), default=None)
    first_lines = {
        sign.file: sign.line for sign in reversed(job.signs) if sign.seen in (Seen.TIMEOUT, Seen.DUMP_SIGNAL)
    }
    not_waiting = [number for number, rank in job.ranks.items() if not rank.is_waiting]

    def follows_a_timeout(death: Sign) -> bool:
        if death.wall_s and first_timeout_s:
            return seconds_between(first_timeout_s, death.wall_s) > 0
        is_printed_in_time = death.seen is Seen.ERROR  # torchrun's summary always comes last
        return is_printed_in_time and first_lines.get(death.file, death.line) < death.line

    dead = {}
    for number, rank in job.ranks.items():
        death = _death_of(rank)
        # A process that hangs in its clean-up prints its exception late.
        was_held_back = death is not None and death.seen is Seen.ERROR and not_waiting == [number]
        if death and (was_held_back or not follows_a_timeout(death)):
            dead[number] = death
    return dead


def _death_of(rank: Rank) -> Sign | None:
    if rank.complaint:
        return None
    exit = rank.first(Seen.EXIT)
    was_killed = exit and (exit.exit_code in _FATAL_SIGNALS or (exit.exit_code == KILLED and exit.is_first_exit))
    return rank.first(Seen.ERROR) or (exit if was_killed else None)


def disagreements(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    mismatches = mismatches_of(job)
    culprits = {
        rank: Culprit(rank, _deed_in(job, mismatch, rank), mismatch.usual, mismatch)
        for mismatch in reversed(mismatches)
        if mismatch.usual
        for rank in mismatch.odd
    }
    if culprits:
        return Verdict([culprits[rank] for rank in sorted(culprits)])
    if mismatches:
        suspects = sorted({rank for mismatch in mismatches for rank in mismatch.odd})
        return Verdict(doubt=Doubt.TIE, suspects=suspects, mismatch=mismatches[0])
    got_another_size = any(sign.seen is Seen.OTHER_SIZE for sign in job.signs)
    return Verdict(doubt=Doubt.TIE) if got_another_size else None


def _deed_in(job: Job, mismatch: Mismatch, rank: int) -> Deed:
    own, usual = mismatch.calls[rank], mismatch.usual
    assert usual
    if has_skipped(job, mismatch, rank):
        return Deed.SKIPPED
    if own.op != usual.op:
        return Deed.OTHER_OP
    return Deed.OTHER_SIZE if own.elements != usual.elements else Deed.OTHER_DTYPE


def latecomers(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """Ranks that did issue the call, but only when the others had given up on it."""
    if job.calls is None or not job.timeouts:
        return None
    timeouts_s = [rank.dump["timeout_s"] for rank in job.ranks.values() if rank.dump and rank.dump["timeout_s"]]
    timeout_s = min((sign.timeout_s for sign in job.timeouts if sign.timeout_s), default=max(timeouts_s, default=0))
    last = job.calls[job.calls["is_last"] | job.calls["is_open"]]
    last = last[~last["is_p2p"]]
    delay_s = last["time_s"] - last.groupby(["group", "sequence"])["time_s"].transform("min")
    late = last[delay_s >= timeout_s].drop_duplicates("rank")
    # A rank that was held up in another group comes late too.
    culprits = [
        Culprit(number, Deed.LATE, job.ranks[number].stuck_in or job.ranks[number].last)
        for number in late["rank"].tolist()
    ]
    return Verdict(culprits) if timeout_s and len(culprits) == 1 and not any(wait.absent for wait in waits) else None


def holdouts(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """Ranks that are waited for and wait for nobody: they never issued the call, or their GPU never finished one."""
    if job.seems_to_run:
        return None
    stalled = _stalled(job, waits)
    absent = {
        number: Culprit(number, Deed.ABSENT, wait.call)
        for wait in sorted(waits, key=lambda wait: (not wait.call.is_p2p, len(wait.waiting)))  # the last one stays
        for number in wait.absent
        if not job.ranks[number].is_waiting
    }
    culprits = dict(sorted((absent | stalled).items()))
    if not culprits or not (job.has_failed or _all_stand_still(job, waits, culprits)):
        return None
    victims = [number for number, rank in job.ranks.items() if rank.is_waiting and number not in culprits]
    are_too_many = len(culprits) > 1 and len(culprits) >= len(victims)
    if are_too_many or _may_wait_unseen(job, [job.ranks[number] for number in absent]):
        return Verdict(doubt=Doubt.SEVERAL, suspects=list(culprits))
    return Verdict(list(culprits.values()))


def _stalled(job: Job, waits: Sequence[Wait]) -> dict[int, Culprit]:
    """NCCL only: all peers have finished the call, and now wait for this rank in a later one."""
    awaited = {number for wait in waits for number in wait.awaited}
    found = {}
    for wait in waits:
        number, *others = wait.waiting
        dump = job.ranks[number].dump
        is_alone_in_it = wait.finished and not (others or wait.awaited)
        is_telling = wait.call.op not in ROOTED_OPS and not (dump and dump["is_gloo"])
        if is_alone_in_it and is_telling and number in awaited:
            found[number] = Culprit(number, Deed.STALLED, wait.call)
    return found


def _all_stand_still(job: Job, waits: Sequence[Wait], culprits: dict[int, Culprit]) -> bool:
    """Without a timeout, dumps only show a hang if no rank has finished what others than the culprits are still in."""
    return not any(
        wait.finished and wait.call.op not in ROOTED_OPS and wait.waiting[0] not in culprits for wait in waits
    )


def _may_wait_unseen(job: Job, absent: Sequence[Rank]) -> bool:
    """Gloo records no send or receive, and a dump signal only has the default group's counts."""
    unproven = [rank for rank in absent if not rank.stack and (not rank.dump or rank.dump["is_gloo"])]
    if any(rank.dump for rank in unproven):
        return len(absent) > 1
    has_groups = any(sign.group not in (None, DEFAULT_GROUP) for sign in job.signs)
    has_silent_ranks = any(not rank.signs and not rank.dump for rank in job.ranks.values())
    return bool(unproven) and has_groups and (len(absent) > 1 or has_silent_ranks)


def blocked_watchdog(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """A victim's watchdog can get stuck too, so this takes the only rank that did not time out."""
    others = [rank for rank in job.ranks.values() if not rank.is_waiting]
    if len(others) != 1 or not waits or not (sign := others[0].first(Seen.BLOCKED)):
        return None
    return Verdict([Culprit(others[0].number, Deed.BLOCKED, waits[0].call, sign=sign)])


def doubts(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """What is left to say of a job that is stuck, where nothing names a rank."""
    if job.seems_to_run:
        return None
    if cycle := in_cycles(list(waits)):
        fewest = min(len(wait.waiting) for wait in cycle)
        suspects = [number for wait in cycle if len(wait.waiting) == fewest for number in wait.waiting]
        is_proven = job.has_failed or any(wait.absent for wait in cycle)
        return Verdict(doubt=Doubt.CYCLE, suspects=sorted(suspects)) if is_proven else None
    has_timed_out = any(sign.seen in _OF_A_TIMEOUT for sign in job.signs)
    if not (has_timed_out or (job.has_failed and waits)):
        return None
    if unarrived := sorted({number for wait in waits for number in wait.absent if not job.ranks[number].stuck_in}):
        return Verdict(doubt=Doubt.SEVERAL, suspects=unarrived)
    quiet = [number for number, rank in job.ranks.items() if not rank.is_waiting]
    awaited = {number for wait in waits for number in wait.awaited}
    if suspects := [number for number in quiet if number in awaited] or quiet:
        return Verdict(doubt=Doubt.SILENT, suspects=suspects)
    if earliest := sorted(number for wait in waits if not wait.awaited for number in wait.waiting if number in awaited):
        return Verdict(doubt=Doubt.UNCLEAR, suspects=earliest)
    is_one_call = len(waits) == 1 and len(waits[0].waiting) == len(job.ranks) > 1
    return Verdict(doubt=Doubt.SAME_CALL if is_one_call else Doubt.UNCLEAR)
