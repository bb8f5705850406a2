"""Verdicts from stacks, from NCCL's RAS and from InfiniBand's errors. Each returns None if it has nothing to say."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from parsers.core.model.views import Row
from parsers.hangs.analysis.model import Job, Stack
from parsers.hangs.analysis.verdict import Culprit, Deed, Doubt, Verdict
from parsers.hangs.analysis.waits import Wait
from parsers.hangs.records import AHEAD, BEHIND, DEAD
from parsers.hangs.records.frames import Activity

_CLEAR_MAJORITY = 0.75
_MAY_BE_WAITING = (Activity.COMMUNICATING, Activity.GPU_WAIT)
_MOST_BEHIND = 0.25  # of a communicator; where more are, the job is simply running


def stuck_stacks(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """The few that are busy on the host, while all the others may be waiting for them."""
    free = [stack for stack in job.stacks if not _has_complained(job, stack)]
    on_the_host = [stack for stack in free if stack.activity is Activity.HOST_WAIT]
    in_own_code = [stack for stack in free if stack.activity is Activity.OWN_CODE and not _has_an_open_call(job, stack)]
    odd = on_the_host or in_own_code
    others = [stack for stack in job.stacks if stack not in odd]
    if not odd or not others or job.seems_to_run or any(stack.has_moved for stack in others):
        return None
    # With NCCL a victim waits in its own code, at the first value that it needs from its GPU.
    if on_the_host:
        are_few = len(odd) == 1 or len(odd) < len(others)
        all_may_wait = all(stack.activity in _MAY_BE_WAITING or _has_an_open_call(job, stack) for stack in others)
        stand_out = are_few and (all_may_wait or _usual_stack(job.stacks) is not None)
    else:
        all_wait = all(stack.activity is Activity.COMMUNICATING or _has_complained(job, stack) for stack in others)
        stand_out = len(odd) == 1 and all_wait
    if not stand_out:
        return None
    ranks = [stack.rank for stack in odd if stack.rank is not None]
    if len(ranks) < len(odd):
        return Verdict(doubt=Doubt.ODD_STACK, suspects=ranks, stacks=odd)
    return Verdict([Culprit(rank, Deed.ELSEWHERE) for rank in sorted(ranks)])


def odd_stacks(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    if job.seems_to_run or any(stack.has_moved for stack in job.stacks):
        return None
    usual = _usual_stack(job.stacks)
    odd = [stack for stack in job.stacks if stack.stack != usual]
    if not usual or not odd:
        return None
    return Verdict(
        doubt=Doubt.ODD_STACK, suspects=sorted(stack.rank for stack in odd if stack.rank is not None), stacks=odd
    )


def _usual_stack(stacks: Sequence[Stack]) -> str | None:
    for stack, count in Counter(stack.stack for stack in stacks).most_common(1):
        if count >= _CLEAR_MAJORITY * len(stacks):
            return stack
    return None


def _has_complained(job: Job, stack: Stack) -> bool:
    return stack.rank is not None and job.ranks[stack.rank].complaint is not None


def _has_an_open_call(job: Job, stack: Stack) -> bool:
    return stack.rank is not None and job.ranks[stack.rank].stuck_in is not None


def dead_by_ras(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    dead = {row["global_rank"]: row for row in job.ras_ranks if row["state"] == DEAD and row["global_rank"] is not None}
    culprits = [
        Culprit(rank, Deed.DIED, ras=row) for rank, row in sorted(dead.items()) if not job.ranks[rank].complaint
    ]
    return Verdict(culprits) if culprits else None


def behind_by_ras(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """A running job's counts differ too, so it takes two reports with the same ones.

    A rank may be behind because it waits in another communicator, so only a single one is named.
    """
    steady = _steady(_few_apart(job))
    ranks = {row["global_rank"] for row in steady}
    if len(ranks) != 1 or None in ranks or any(row["state"] != BEHIND for row in steady):
        return None
    return Verdict([Culprit(steady[0]["global_rank"], Deed.BEHIND, ras=steady[0])])


def suspects_by_ras(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    apart = _steady(_few_apart(job)) if job.ras_reports > 1 else _few_apart(job)
    lost = [row for row in job.ras_ranks if row["state"] not in (BEHIND, AHEAD)]
    rows = list({(row["communicator"], row["rank"]): row for row in lost or apart}.values())
    suspects = sorted({row["global_rank"] for row in rows} - {None})
    return Verdict(doubt=Doubt.ONE_REPORT, suspects=suspects, rows=rows) if rows else None


def _steady(rows: Sequence[Row]) -> list[Row]:
    repeats = Counter(_standing(row) for row in rows)
    return [row for row in rows if repeats[_standing(row)] > 1]


def _few_apart(job: Job) -> list[Row]:
    by_count = defaultdict(list)
    for row in job.ras_ranks:
        if row["state"] in (BEHIND, AHEAD):
            by_count[row["file"], row["report"], row["communicator"], row["op"]].append(row)
    few = (rows for rows in by_count.values() if len(rows) <= max(1, _MOST_BEHIND * (rows[0]["size"] or 0)))
    return [row for rows in few for row in rows]


def _standing(row: Row) -> tuple[object, ...]:
    return row["communicator"].removeprefix("0x"), row["rank"], row["op"], row["launched"], row["usual"]


def unanswered_peer(job: Job, waits: Sequence[Wait]) -> Verdict | None:
    """A broken link shows at both ends, so only an address that several hosts name is suspected."""
    if not job.link_errors:
        return None
    named_by = defaultdict(set)
    for error in job.link_errors:
        named_by[job.host_of_address.get(error["peer"], error["peer"])].add(error["host"])
    most = max(map(len, named_by.values()))
    hosts = [host for host, namers in named_by.items() if len(namers) == most]
    if most < 2 or len(hosts) > 1:
        return Verdict(doubt=Doubt.LINK, rows=job.link_errors)
    suspects = [number for number, rank in job.ranks.items() if rank.host == hosts[0]]
    return Verdict(doubt=Doubt.LINK, suspects=suspects, rows=job.link_errors, host=hosts[0])
