"""Where each rank stands, by the watchdog's lines."""

from collections import defaultdict

from parsers.hangs import limits
from parsers.hangs.analysis.model import Call, Job, Rank
from parsers.hangs.records import DEFAULT_GROUP
from parsers.hangs.records.names import BATCH, P2P_OPS
from parsers.hangs.records.signs import Seen, Sign


def add_timeouts(job: Job) -> None:
    """Places the ranks that have no dump, and finds the members of the groups that no dump lists."""
    positions: dict[str | None, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    counts_globally = all(sign.group_rank in (None, sign.rank) for sign in job.timeouts if sign.rank is not None)
    first_stall = min((sign.sequence for sign in job.timeouts if sign.sequence), default=None)
    for rank in job.ranks.values():
        if rank.last:  # its dump says more
            continue
        if signal := rank.first(Seen.DUMP_SIGNAL):
            _add_counts(rank, signal)
        elif rank.first(Seen.DESYNC) and first_stall:  # the report has a count of its own
            rank.issued[DEFAULT_GROUP] = rank.finished[DEFAULT_GROUP] = first_stall - 1
        timeout = rank.first(Seen.TIMEOUT, Seen.PROGRESS)
        if timeout and timeout.sequence is not None:
            call = _place(rank, timeout, DEFAULT_GROUP if counts_globally else None)
            if timeout.group_rank is not None:
                positions[call.group][timeout.group_rank].add(rank.number)
    for group, ranks_at in positions.items():
        is_one_group = all(len(ranks) == 1 for ranks in ranks_at.values())
        if group not in (DEFAULT_GROUP, *job.members) and is_one_group:
            job.members[group] = _members_from({position: min(ranks) for position, ranks in ranks_at.items()})


def _place(rank: Rank, timeout: Sign, assumed_group: str | None) -> Call:
    """The line with the operation names no group, and the line with the group no operation."""
    own = [sign for sign in rank.signs if sign.sequence == timeout.sequence]
    work = next((sign for sign in own if sign.op), timeout)
    in_group = next((sign for sign in own if sign.group), timeout)
    group = in_group.group or assumed_group
    is_p2p = work.op in P2P_OPS or work.op == BATCH
    call = Call(group, timeout.sequence, work.op, in_group.description, is_p2p, elements=work.elements)
    rank.stuck_in = rank.last = call
    if not is_p2p and timeout.sequence is not None:
        rank.issued[group] = max(timeout.sequence, *(sign.issued or 0 for sign in own))
        rank.finished[group] = timeout.sequence - 1
    return call


def _add_counts(rank: Rank, signal: Sign) -> None:
    if signal.issued is None:
        return
    finished = min(signal.issued, signal.finished or 0)
    rank.issued[DEFAULT_GROUP], rank.finished[DEFAULT_GROUP] = signal.issued, finished
    if signal.finished is not None and finished < signal.issued and not rank.first(Seen.ERROR):
        rank.stuck_in = Call(DEFAULT_GROUP, finished + 1, None)


def _members_from(rank_at: dict[int, int]) -> list[int]:
    """Groups take ranks at even strides, which tells who is missing below the highest position."""
    first, last = min(rank_at), max(rank_at)
    if first == last:
        return list(rank_at.values())
    stride = (rank_at[last] - rank_at[first]) // (last - first)
    members = [rank_at[first] + stride * (position - first) for position in range(last + 1)]
    fits = stride > 0 and all(members[position] == rank for position, rank in rank_at.items())
    is_plausible = members[0] >= 0 and members[-1] < limits.RANKS
    return members if fits and is_plausible else sorted(rank_at.values())
