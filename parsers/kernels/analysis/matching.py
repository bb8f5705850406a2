"""Finds which communication kernels of different ranks are one collective.

A pool is the calls that may belong together: those of one window and process group. `SendRecv` kernels are a pool
of their own, since they are a collective only if every rank runs them together.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.alignment import UNPAIRED, Pairing, TrackCalls, overlapping_partners, pair
from parsers.kernels.analysis.ops import POINT_TO_POINT, ROOTED, UNEVEN
from parsers.kernels.analysis.traces import events_of, tracks_of, with_collectives
from parsers.kernels.records import COMM

UNMATCHED = -1  # as a call's `id`

_NO_POOL = -1
_METHODS = ("name", "order", "sequence")
_MOST_LEFT_OUT = 0.25  # with a larger share of the ranks at odds, the agreement of the others may be chance
_MOST_NAMES = 2048  # so that a name and a time fit one 64-bit number in alignment.py
_ROUNDS_FOR_LEFTOVERS = 3


@dataclass(frozen=True)
class Mismatch:
    """The tracks of one pool whose calls do not line up with the reference's, and the figures of the worst of them."""

    tracks: tuple[int, ...]
    group: str | None
    send_recv: bool
    whole_pool: bool  # the other tracks are left out as well
    reference_track: int
    reference_calls: int
    worst_track: int
    worst_calls: int
    worst_pairs: int


@dataclass(frozen=True)
class Matching:
    calls: pd.DataFrame  # all communication events, with `window_id`, `pool`, their collective's `id` and `matched_by`
    mismatches: list[Mismatch]


def match_collectives(data: Data) -> Matching:
    calls = _pooled_calls(data)
    columns = _as_columns(calls, tracks_of(data)["origin_ns"].to_numpy())
    tracks = calls["track"].to_numpy()
    pools = calls["pool"].to_numpy()
    tracks_in_window = calls.groupby("window_id")["track"].nunique()

    ids = np.full(len(calls), UNMATCHED, np.int32)
    methods = pd.Categorical.from_codes(np.full(len(calls), -1, np.int8), pd.Index(_METHODS))
    mismatches = []
    for rows in _split_by(pools, np.flatnonzero(pools != _NO_POOL)):
        first = calls.iloc[rows[0]]
        group = None if pd.isna(first["group"]) else first["group"]
        send_recv = first["op"] == "send_recv"
        by_track = {int(tracks[own[0]]): _without_lost_times(columns.take(own)) for own in _split_by(tracks, rows)}
        on_every_rank = len(by_track) >= tracks_in_window[first["window_id"]]
        if send_recv and group is None and not on_every_rank:
            continue  # they are point-to-point

        pool = _Pool(by_track, group, send_recv)
        mismatch = pool.mismatch()
        if mismatch:
            mismatches.append(mismatch)
            if mismatch.whole_pool:
                continue
        pool.write_ids(ids)
        methods[rows] = pool.matched_by()
    calls = calls.drop(columns=["stream", "issuer", "members", "sequence"])
    return Matching(calls.assign(id=ids, matched_by=methods), mismatches)


class _Pool:
    """Pairs the calls of every track with those of one reference: the track that has the most."""

    def __init__(self, by_track: dict[int, TrackCalls], group: str | None, send_recv: bool) -> None:
        self._by_track = by_track
        self._group = group
        self._send_recv = send_recv
        self._pair_with(max(by_track, key=lambda track: (by_track[track].has_times, len(by_track[track]))))
        if len(by_track) > 2 and not self._trusted:
            # The reference itself may be the odd one out.
            self._pair_with(max(self._pairings, key=lambda track: len(by_track[track])))

    def _pair_with(self, reference_track: int) -> None:
        self._reference_track = reference_track
        self._reference = self._by_track[reference_track]
        self._pairings = {
            track: pair(self._reference, calls) for track, calls in self._by_track.items() if track != reference_track
        }

    @property
    def _trusted(self) -> list[Pairing]:
        return [pairing for pairing in self._pairings.values() if pairing.trusted]

    def matched_by(self) -> str:
        if all(pairing.by_sequence for pairing in self._trusted):
            return "sequence"
        return "name" if self._group is None else "order"

    def mismatch(self) -> Mismatch | None:
        failed = {track: pairing for track, pairing in self._pairings.items() if not pairing.trusted}
        if not failed:
            return None
        too_many_failed = len(failed) > _MOST_LEFT_OUT * len(self._by_track)
        worst = min(failed, key=lambda track: failed[track].pairs)
        return Mismatch(
            tracks=tuple(failed),
            group=self._group,
            send_recv=self._send_recv,
            whole_pool=self._send_recv or too_many_failed,
            reference_track=self._reference_track,
            reference_calls=len(self._reference),
            worst_track=worst,
            worst_calls=len(failed[worst].calls),
            worst_pairs=failed[worst].pairs,
        )

    def write_ids(self, ids: Array) -> None:
        """Gives the calls of each collective one id, which is the row of one of them."""
        ids[self._reference.rows] = self._reference.rows
        leftovers = []
        for pairing in self._trusted:
            _copy_ids(ids, self._reference, pairing.calls, pairing.partners)
            unpaired = pairing.partners == UNPAIRED
            if unpaired.any():
                leftovers.append(pairing.calls.take(unpaired))
        _match_leftovers(ids, leftovers)


def _copy_ids(ids: Array, reference: TrackCalls, other: TrackCalls, partners: Array) -> None:
    """Gives each call its partner's row as its id, or its own row if it has no partner."""
    ids[other.rows] = np.where(partners == UNPAIRED, other.rows, reference.rows[partners])


def _match_leftovers(ids: Array, leftovers: list[TrackCalls]) -> None:
    """Matches the calls that the pool's reference lacks, which the other tracks may still share."""
    for _ in range(_ROUNDS_FOR_LEFTOVERS):
        leftovers = sorted((calls for calls in leftovers if len(calls)), key=len)
        if not leftovers:
            return
        reference = leftovers.pop()
        for position, calls in enumerate(leftovers):
            partners = overlapping_partners(reference, calls)
            _copy_ids(ids, reference, calls, partners)
            leftovers[position] = calls.take(partners == UNPAIRED)


def _pooled_calls(data: Data) -> pd.DataFrame:
    """The communication events, with `window_id` and `pool`."""
    events = events_of(data)
    calls = with_collectives(data, events[events["class_code"] == COMM])
    window_ids = tracks_of(data)["window_id"].to_numpy(np.int32)[calls["track"]]
    calls = calls.assign(window_id=window_ids, group=_process_groups(calls))
    send_recv = calls["op"] == "send_recv"
    pools = calls.groupby(["window_id", "group", send_recv], dropna=False).ngroup()
    return calls.assign(pool=pools.where(~calls["op"].isin(POINT_TO_POINT), _NO_POOL).astype(np.int32))


def _process_groups(calls: pd.DataFrame) -> "pd.Series[Any]":
    if calls["group"].isna().all():
        return calls["group"]
    groups = calls["group"].astype("str")
    # Groups that were split off one parent can share a name. Their members tell them apart.
    name_is_shared = calls.groupby("group")["members"].transform("nunique") > 1
    groups = groups.mask(name_is_shared, groups + " " + calls["members"].astype("str").fillna(""))
    # A kernel launched before the profiler started names no group, but others of its name and stream do.
    alike = groups.groupby([calls["track"], calls["stream"], calls["name"]], dropna=False)
    their_only_group = alike.transform("first").where(alike.transform("nunique") == 1)
    return groups.fillna(their_only_group).astype("category")


def _as_columns(calls: pd.DataFrame, track_origins: Array) -> TrackCalls:
    starts = calls["start_ns"].to_numpy() + track_origins[calls["track"]]
    name_codes, _ = pd.factorize(calls["name"])
    return TrackCalls(
        rows=np.arange(len(calls)),
        starts=starts,
        ends=starts + calls["dur_ns"].to_numpy(),
        names=name_codes % _MOST_NAMES,
        sizes=calls["bytes"].astype(float).mask(calls["op"].isin(UNEVEN)).to_numpy(),
        rooted=calls["op"].isin(ROOTED).to_numpy(),
        sequences=calls["sequence"].astype(float).to_numpy(),
    )


def _without_lost_times(calls: TrackCalls) -> TrackCalls:
    """Drops the calls whose start was lost, since their position is unknown. A track without any times keeps all."""
    lost = np.isnan(calls.starts)
    if lost.any() and not lost.all():
        return calls.take(~lost)
    return calls


def _split_by(keys: Array, rows: Array) -> list[Array]:
    """Splits the rows by their key, and keeps their order within each part."""
    if not len(rows):
        return []
    rows = rows[np.argsort(keys[rows], kind="stable")]
    boundaries = np.flatnonzero(np.diff(keys[rows])) + 1
    return np.split(rows, boundaries)
