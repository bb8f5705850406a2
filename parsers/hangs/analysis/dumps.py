"""Where each rank stands, by its flight recorder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields

import pandas as pd

from parsers.core.model.views import Row
from parsers.core.tables.table import rows_in
from parsers.hangs import limits
from parsers.hangs.analysis.model import Call, Job
from parsers.hangs.records import DEFAULT_GROUP
from parsers.hangs.records.names import ROOTED_OPS

_CALL_FIELDS = [field.name for field in fields(Call)]
_NUMBER = re.compile(r"\b\d{1,7}\b")
# A job has stopped if its dumps were written this much later than its last call.
_SHORTEST_STANDSTILL_S = 1
_PAUSES_IN_A_STANDSTILL = 1.5  # times its longest usual pause between calls


def calls_in(frame: pd.DataFrame) -> Iterator[tuple[int, Call]]:
    """Each row's rank and call."""
    for row in rows_in(frame[["rank", *_CALL_FIELDS]]):
        yield row["rank"], Call(*(row[name] for name in _CALL_FIELDS))


def members_of_groups(groups: Sequence[Row]) -> dict[str | None, list[int]]:
    """Gloo writes a single group without a name, which is at most the whole job."""
    members: dict[str | None, list[int]] = {}
    for group in groups:
        ranks = [rank for rank in map(int, _NUMBER.findall(group["members"])) if rank < limits.RANKS]
        if len(ranks) > len(members.get(group["group"], ())):
            members[group["group"]] = ranks
    return members


def add_calls(job: Job, calls: pd.DataFrame, written_s: Mapping[str, float]) -> None:
    """Places the ranks, which must have their dumps. `written_s` is when each file was last changed."""
    calls = calls.assign(is_last=~calls["rank"].duplicated(keep="last"))
    _add_counts(job, calls)
    calls["is_lacked"] = _is_lacked(job, calls)
    is_gloo = calls["rank"].isin([number for number, rank in job.ranks.items() if rank.dump and rank.dump["is_gloo"]])
    if is_gloo.any():
        calls["is_open"] = calls["is_open"].mask(is_gloo, _is_open_in_gloo(job, calls))
    job.calls = calls

    for rank, call in calls_in(calls[calls["is_last"]]):
        job.ranks[rank].last = call
    still_open = calls[calls["is_open"]]
    # Gloo's calls run side by side, so the one that a peer lacks says most.
    by_urgency = calls.assign(later=is_gloo & ~calls["is_lacked"])[calls["is_open"]].sort_values("later", kind="stable")
    for rank, call in calls_in(by_urgency.drop_duplicates("rank")):
        job.ranks[rank].stuck_in = call
    for _, own in still_open[still_open["peer"].notna()].groupby("rank"):
        job.ranks[own["rank"].iloc[0]].peers = _awaited_peers(own)
    first_open = still_open[~still_open["is_p2p"]].groupby(["rank", "group"])["sequence"].min().dropna()
    for row in rows_in(first_open.reset_index()):
        job.ranks[row["rank"]].finished[row["group"]] = row["sequence"] - 1
    job.seems_to_run = not job.has_failed and (_is_ahead_of_a_peer(calls) or _was_dumped_at_once(job, written_s))


def _awaited_peers(sends_and_receives: pd.DataFrame) -> list[int]:
    """The peer of the oldest, or all in its batch: a batch ends only when each of them has answered."""
    first = sends_and_receives.index[0]
    is_next = sends_and_receives.index == pd.RangeIndex(first, first + len(sends_and_receives))
    in_its_batch = (sends_and_receives["is_in_batch"] & is_next).cummin()
    peers = sends_and_receives["peer"]
    return sorted({int(peers.iloc[0]), *peers[in_its_batch].tolist()})


def _add_counts(job: Job, calls: pd.DataFrame) -> None:
    issued = calls.groupby(["group", "rank"])["sequence"].max().dropna()
    seen_in: dict[str, list[int]] = {}
    for row in rows_in(issued.reset_index()):
        rank = job.ranks[row["rank"]]
        rank.issued[row["group"]] = rank.finished[row["group"]] = row["sequence"]
        seen_in.setdefault(row["group"], []).append(rank.number)
    for group, ranks in seen_in.items():
        if group != DEFAULT_GROUP and not set(ranks) <= set(job.members.get(group, ())):
            job.members[group] = ranks


def _is_lacked(job: Job, calls: pd.DataFrame) -> "pd.Series[bool]":
    """Whether a member of the call's group is known not to have issued it."""
    fewest = {}
    for group in calls["group"].unique():
        members = [job.ranks[number] for number in job.members.get(group, job.ranks) if number in job.ranks]
        with_no_call = [0 for rank in members if rank.dump and rank.dump["is_whole"] and group not in rank.issued]
        counts = [rank.issued[group] for rank in members if rank.dump and group in rank.issued]
        fewest[group] = min(counts + with_no_call, default=0)
    is_beyond = calls["sequence"] > calls["group"].map(fewest).astype(float)
    return is_beyond.fillna(False).astype(bool) & ~calls["is_p2p"]


def _is_open_in_gloo(job: Job, calls: pd.DataFrame) -> "pd.Series[bool]":
    """Gloo marks a call as retired when it fails too, and may be late to mark one that is done."""
    is_left_behind = ~calls["is_open"] & ~calls["is_last"]
    last_left_behind = calls["sequence"].where(is_left_behind).groupby(calls["group"]).transform("max")
    is_done_elsewhere = (calls["sequence"] <= last_left_behind).fillna(False).astype(bool)
    is_open = calls["is_open"] & (calls["is_lacked"] | ~is_done_elsewhere)
    if job.has_failed:
        complaining = [number for number, rank in job.ranks.items() if rank.complaint]
        is_open_elsewhere = is_open.groupby([calls["group"], calls["sequence"]]).transform("any")
        has_failed = calls["is_last"] & calls["rank"].isin(complaining) & is_open_elsewhere
        return is_open | calls["is_lacked"] | has_failed
    a_peer_waits = (is_open & calls["is_lacked"]).groupby(calls["group"]).transform("any")
    may_have_failed = calls["is_lacked"] & calls["is_last"] & a_peer_waits
    return is_open | may_have_failed


def _is_ahead_of_a_peer(calls: pd.DataFrame) -> bool:
    """No rank can finish a collective that a peer has not issued, so such dumps are of different moments."""
    ahead = calls[calls["is_lacked"] & ~calls["is_open"]]
    return bool((~ahead["op"].isin(ROOTED_OPS)).any())


def _was_dumped_at_once(job: Job, written_s: Mapping[str, float]) -> bool:
    """A dump does not say when it was taken. Its file's time can only be later than that, as when it is copied."""
    dumps = [rank.dump for rank in job.ranks.values() if rank.dump and rank.dump["last_s"]]
    if not dumps:
        return False
    standstill_s = max(written_s[dump["file"]] for dump in dumps) - max(dump["last_s"] for dump in dumps)
    pause_s = min(dump["usual_pause_s"] for dump in dumps)
    return bool(-_SHORTEST_STANDSTILL_S < standstill_s < max(_SHORTEST_STANDSTILL_S, _PAUSES_IN_A_STANDSTILL * pause_s))
