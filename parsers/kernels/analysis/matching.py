"""Which communication kernels of different ranks are one collective.

A pool is the calls that may belong together: those of one window and process group. `SendRecv` kernels are a pool
of their own, since they are a collective only if every rank runs them together.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.alignment import NONE, Pairing, Strand, overlapping, pair
from parsers.kernels.analysis.traces import events, tracks
from parsers.kernels.records import COMM
from parsers.kernels.records.names import POINT_TO_POINT, ROOTED, UNEVEN

# With more ranks at odds than this, the agreement of the others may be chance.
_MOST_LEFT_OUT = 0.25
_MOST_NAMES = 2048
_ROUNDS_FOR_LEFTOVERS = 3


@dataclass(frozen=True)
class Mismatch:
    """Tracks of one pool that were left out, with the figures of the worst."""

    tracks: tuple[int, ...]
    group: str | None
    send_recv: bool
    everyone: bool
    track: int
    reference: int
    calls: tuple[int, int]  # of `track` and of `reference`
    pairs: int


@dataclass(frozen=True)
class Match:
    calls: pd.DataFrame  # communication events with `pool`, and `id` and `matched_by` where they are matched
    mismatches: list[Mismatch]


def match(data: Data) -> Match:
    calls = _communication(data)
    everything = _strand_of(calls, tracks(data)["origin_ns"].to_numpy())
    owners, pools = calls["track"].to_numpy(), calls["pool"].to_numpy()
    communicating = calls.groupby("cohort")["track"].nunique()
    ids, methods, mismatches = np.full(len(calls), NONE), np.full(len(calls), None), []
    for rows in _runs_of(np.flatnonzero(pools != NONE), pools):
        first = calls.iloc[rows[0]]
        group, send_recv = None if pd.isna(first["group"]) else first["group"], first["op"] == "send_recv"
        pool = _Pool({int(owners[own[0]]): _usable(everything.take(own)) for own in _runs_of(rows, owners)})
        if send_recv and group is None and len(pool.pairings) + 1 < communicating[first["cohort"]]:
            continue  # some ranks have none, so they are point-to-point
        if mismatch := pool.audit(group, send_recv):
            mismatches.append(mismatch)
        if not (mismatch and mismatch.everyone):
            pool.number(ids)
            methods[rows] = "sequence" if pool.by_sequence else "name" if group is None else "order"
    return Match(calls.assign(id=ids, matched_by=pd.array(methods, dtype="str")), mismatches)


class _Pool:
    """Every strand is paired with the longest. A collective's id is the row of one of its calls."""

    def __init__(self, strands: dict[int, Strand]) -> None:
        self._leader = max(strands, key=lambda track: (strands[track].timed, len(strands[track])))
        self._pair_with_leader(strands)
        if len(strands) > 2 and not any(pairing.trusted for pairing in self.pairings.values()):
            # The leader may be the odd one out.
            self._leader = max(self.pairings, key=lambda track: len(strands[track]))
            self._pair_with_leader(strands)

    def _pair_with_leader(self, strands: dict[int, Strand]) -> None:
        self._reference = strands[self._leader]
        self.pairings = {track: pair(self._reference, own) for track, own in strands.items() if track != self._leader}

    @property
    def _trusted(self) -> list[Pairing]:
        return [pairing for pairing in self.pairings.values() if pairing.trusted]

    @property
    def by_sequence(self) -> bool:
        return all(pairing.by_sequence for pairing in self._trusted)

    def audit(self, group: str | None, send_recv: bool) -> Mismatch | None:
        failed = {track: pairing for track, pairing in self.pairings.items() if not pairing.trusted}
        if not failed:
            return None
        everyone = send_recv or len(failed) > _MOST_LEFT_OUT * (len(self.pairings) + 1)
        worst = min(failed, key=lambda track: failed[track].pairs)
        calls = len(failed[worst].strand), len(self._reference)
        return Mismatch(tuple(failed), group, send_recv, everyone, worst, self._leader, calls, failed[worst].pairs)

    def number(self, ids: Array) -> None:
        ids[self._reference.rows] = self._reference.rows
        leftovers = []
        for pairing in self._trusted:
            own, alone = pairing.strand, pairing.partners == NONE
            ids[own.rows] = np.where(alone, own.rows, self._reference.rows[pairing.partners])
            if alone.any():
                leftovers.append(own.take(alone))
        # What the leader lacks, the others may still share.
        for _ in range(_ROUNDS_FOR_LEFTOVERS):
            leftovers = sorted(filter(len, leftovers), key=len)
            reference = leftovers.pop() if leftovers else self._reference
            for place, own in enumerate(leftovers):
                partners = overlapping(reference, own)
                ids[own.rows] = np.where(partners == NONE, own.rows, reference.rows[partners])
                leftovers[place] = own.take(partners == NONE)


def _communication(data: Data) -> pd.DataFrame:
    work = events(data)
    calls = work[work["category"] == COMM]
    calls = calls.assign(cohort=tracks(data)["cohort"].to_numpy()[calls["track"]], group=_groups(calls))
    pools = calls.groupby(["cohort", "group", calls["op"] == "send_recv"], dropna=False).ngroup()
    return calls.assign(pool=pools.where(~calls["op"].isin(POINT_TO_POINT), NONE))


def _groups(calls: pd.DataFrame) -> "pd.Series[str]":
    groups = calls["group"].astype("str")
    # Groups that were split off one parent can share a name.
    shared = calls.groupby("group")["members"].transform("nunique") > 1
    groups = groups.mask(shared, groups + " " + calls["members"].astype("str").fillna(""))
    # A kernel launched before the profiler started is not described, but its like on the same stream are.
    alike = groups.groupby([calls["track"], calls["stream"], calls["name"]], dropna=False)
    return groups.fillna(alike.transform("first").where(alike.transform("nunique") == 1))


def _strand_of(calls: pd.DataFrame, origins: Array) -> Strand:
    starts = calls["start_ns"].to_numpy() + origins[calls["track"]]
    return Strand(
        rows=np.arange(len(calls)),
        starts=starts,
        ends=starts + calls["dur_ns"].to_numpy(),
        names=pd.factorize(calls["name"])[0] % _MOST_NAMES,
        sizes=calls["bytes"].astype(float).mask(calls["op"].isin(UNEVEN)).to_numpy(),
        rooted=calls["op"].isin(ROOTED).to_numpy(),
        sequences=calls["sequence"].astype(float).to_numpy(),
    )


def _usable(strand: Strand) -> Strand:
    """Among calls with times, one whose time was lost has no place."""
    lost = np.isnan(strand.starts)
    return strand.take(~lost) if lost.any() and not lost.all() else strand


def _runs_of(rows: Array, keys: Array) -> list[Array]:
    """The rows split by their key, each part in its old order."""
    rows = rows[np.argsort(keys[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1) if len(rows) else []
