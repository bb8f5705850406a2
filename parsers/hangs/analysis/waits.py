"""Who waits for whom."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from parsers.hangs.analysis.model import Arrival, Call, Job


@dataclass(frozen=True)
class Wait:
    """The other members of a call that some ranks are stuck in."""

    call: Call
    waiting: list[int]
    absent: list[int]  # have not issued it
    held_up: list[int]  # have issued it, behind another call that they are stuck in
    unknown: list[int]
    finished: list[int]

    @cached_property
    def awaited(self) -> list[int]:
        return sorted(self.absent + self.held_up) or self.unknown


def waits_of(job: Job) -> list[Wait]:
    """One for each call that is some rank's oldest open one."""
    stuck: dict[object, list[tuple[int, Call]]] = defaultdict(list)
    for number, rank in job.ranks.items():
        if call := rank.stuck_in:
            stuck[number if call.is_p2p else call.place].append((number, call))
    return [_wait(job, [number for number, _ in own], _best_known([call for _, call in own])) for own in stuck.values()]


def _best_known(calls: list[Call]) -> Call:
    return next((call for call in calls if call.op), calls[0])


def _wait(job: Job, waiting: list[int], call: Call) -> Wait:
    members = job.members.get(call.group, [])
    if call.is_p2p:
        positions = job.ranks[waiting[0]].peers
        return _for_peers(job, waiting, call, [members[position] for position in positions if position < len(members)])
    by_arrival = defaultdict(list)
    for number in sorted(set(members) - set(waiting)):
        by_arrival[job.ranks[number].arrival(call)].append(number)
    held_up = [number for number in by_arrival[Arrival.INSIDE] if job.ranks[number].stuck_in]
    return Wait(
        call, waiting, by_arrival[Arrival.ABSENT], held_up, by_arrival[Arrival.UNKNOWN], by_arrival[Arrival.FINISHED]
    )


def _for_peers(job: Job, waiting: list[int], call: Call, peers: list[int]) -> Wait:
    """Of several peers that are in no call, some may have done their part."""
    held_up = [peer for peer in peers if job.ranks[peer].stuck_in]
    free = [peer for peer in peers if peer not in held_up]
    is_proven = len(free) == 1 and job.ranks[free[0]].dump is not None
    return Wait(call, waiting, free if is_proven else [], held_up, [] if is_proven else free, finished=[])


def narrowed_to(culprits: set[int], wait: Wait) -> Wait:
    """Once a culprit is known among the ranks without a sign, the others are not suspected any more."""
    known = [number for number in wait.unknown if number in culprits]
    return replace(wait, absent=wait.absent + known, unknown=[]) if known else wait


def held_up_by(waits: list[Wait], culprit: int) -> list[Wait]:
    """The waits that lead to the rank, the nearest first."""
    found: list[Wait] = []
    reached = {culprit}
    left = sorted((wait for wait in waits if wait.waiting != [culprit]), key=lambda wait: -len(wait.waiting))
    while nearest := [wait for wait in left if reached.intersection(wait.awaited)]:
        left = [wait for wait in left if not reached.intersection(wait.awaited)]
        found += nearest
        reached.update(number for wait in nearest for number in wait.waiting)
    return found


def in_cycles(waits: list[Wait]) -> list[Wait]:
    """What is left when the waits that nobody waits for, or that wait for nobody, are taken away again and again."""
    left = waits
    while True:
        awaited = {number for wait in left for number in wait.awaited}
        waiting = {number for wait in left for number in wait.waiting}
        kept = [wait for wait in left if awaited.intersection(wait.waiting) and waiting.intersection(wait.awaited)]
        if len(kept) == len(left):
            return kept
        left = kept
