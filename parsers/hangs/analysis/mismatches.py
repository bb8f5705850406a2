"""Collectives in which the ranks of a group disagree on the operation, the size or the type."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from parsers.hangs.analysis.dumps import calls_in
from parsers.hangs.analysis.model import Call, Job
from parsers.hangs.records.names import BATCH, EVEN_OPS

_PLACE = ["group", "sequence"]
_CALLS_OF_HISTORY = 500  # in which to look for the call that usually comes next


class Mismatch(NamedTuple):
    calls: dict[int, Call]  # by rank
    usual: Call | None  # that of a clear majority
    odd: list[int]  # without a majority, all


def signature_of(call: Call) -> tuple[object, ...]:
    """What must agree."""
    return (call.op, call.elements, call.dtype) if call.op in EVEN_OPS else (call.op,)


def mismatches_of(job: Job) -> list[Mismatch]:
    """The first of each group. It only counts where the group is stuck in one: a job may have lived through it."""
    from_dumps = list(_in_dumps(job, job.calls)) if job.calls is not None else []
    return from_dumps or list(_in_timeouts(job))


def _in_dumps(job: Job, calls: pd.DataFrame) -> Iterator[Mismatch]:
    with_batches = calls.loc[calls["is_p2p"] & (calls["op"] == BATCH), "group"]  # which some versions count
    is_comparable = ~calls["is_p2p"] & ~calls["is_in_batch"] & ~calls["group"].isin(with_batches)
    is_unfinished = calls["is_open"] | (calls["is_last"] & job.has_failed)
    first_unfinished = calls["sequence"].where(is_unfinished).groupby(calls["group"]).transform("min")
    recent = calls[is_comparable & (calls["sequence"] >= first_unfinished).fillna(False)]
    for group in _differing(recent)["group"].unique():
        own = calls[is_comparable & (calls["group"] == group)]
        first = _differing(own)["sequence"].min()
        yield _judged(dict(calls_in(own[own["sequence"] == first])))


def _differing(calls: pd.DataFrame) -> pd.DataFrame:
    """The places that have more than one signature."""
    is_even = calls["op"].isin(EVEN_OPS)
    signatures = calls[[*_PLACE, "op"]].assign(
        elements=calls["elements"].where(is_even), dtype=calls["dtype"].where(is_even)
    )
    counts = signatures.groupby(_PLACE).nunique()
    return counts[counts.max(axis=1) > 1].reset_index()


def _in_timeouts(job: Job) -> Iterator[Mismatch]:
    by_place: dict[object, dict[int, Call]] = defaultdict(dict)
    for number, rank in job.ranks.items():
        call = rank.stuck_in
        if call and call.op and not call.is_p2p and not rank.dump and call.group in job.members:
            by_place[call.place][number] = call
    for calls in by_place.values():
        if len(set(map(signature_of, calls.values()))) > 1:
            yield _judged(calls)


def _judged(calls: dict[int, Call]) -> Mismatch:
    ((commonest, count),) = Counter(map(signature_of, calls.values())).most_common(1)
    if count <= len(calls) / 2:
        return Mismatch(calls, None, list(calls))
    odd = [rank for rank, call in calls.items() if signature_of(call) != commonest]
    return Mismatch(calls, next(call for rank, call in calls.items() if rank not in odd), odd)


def has_skipped(job: Job, mismatch: Mismatch, rank: int) -> bool:
    """Whether the rank's call is the one that follows the usual call on the others, this time or the last."""
    if job.calls is None or mismatch.usual is None:
        return False
    usual = mismatch.usual
    peer = next(number for number in mismatch.calls if number not in mismatch.odd)
    calls = job.calls[job.calls["rank"] == peer]
    calls = calls[(calls["group"] == usual.group) & ~calls["is_p2p"] & ~calls["is_in_batch"]]
    until_the_next = calls[calls["sequence"] <= (usual.sequence or 0) + 1]
    history = [_with_location(call) for _, call in calls_in(until_the_next.tail(_CALLS_OF_HISTORY))]
    followers = [later for earlier, later in pairwise(history) if earlier == _with_location(usual)]
    return _with_location(mismatch.calls[rank]) in followers


def _with_location(call: Call) -> tuple[object, ...]:
    return *signature_of(call), call.location
