"""Which rank, if any, keeps the others of its window waiting. docs/kernels.md gives the method in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.causes import Cause, cause_of
from parsers.kernels.analysis.matching import match
from parsers.kernels.analysis.steadiness import steadiness
from parsers.kernels.analysis.traces import events, tracks
from parsers.kernels.analysis.waiting import arrivals
from parsers.kernels.records.names import POINT_TO_POINT

# Shares of the traced span.
LATE = 0.02
_NOTICEABLE = 0.01
_LONG_STALL = 0.1

_FEWEST_COLLECTIVES = {0: 8, 1: 32}  # by the number of marked steps
_MOST_NAMED = 8


class Verdict(Enum):
    STRAGGLER = auto()
    UNEXPLAINED = auto()  # late, but through little in its own trace
    DAMAGED = auto()  # late, but its trace lost events
    HALF_THE_JOB = auto()
    TOO_SHORT = auto()
    START_UP = auto()
    SPORADIC = auto()


@dataclass(frozen=True)
class Suspect:
    verdict: Verdict
    track: int
    excess_ns: float  # its lateness above the others' median
    start_up_ns: float  # the part of that in first collectives
    span_ns: float
    collectives: int
    last_arrivals: int
    steps: int
    knock_on: tuple[int, ...] = ()  # tracks that are late because of it, or as late as it
    cause: Cause | None = None


def suspects(data: Data) -> list[Suspect]:
    """Each window's stragglers, worst first, or else its latest rank if the data cannot decide."""
    communication = data.derived(match).calls.groupby("cohort")
    return [
        suspect
        for cohort, calls in data.derived(arrivals).groupby("cohort")
        if _telling(calls).any()
        for suspect in _Window(data, calls, communication.get_group(cohort)).suspects()
    ]


def _telling(calls: pd.DataFrame) -> "pd.Series[bool]":
    """Two ranks always run SendRecv together, also where one waits for the other by design."""
    return calls["ranks"] > np.where(calls["op"] == "send_recv", 2, 1)


class _Window:
    def __init__(self, data: Data, matched: pd.DataFrame, communication: pd.DataFrame) -> None:
        calls = matched[_telling(matched)]
        self._data, self._calls, self._communication = data, calls, communication
        self._lone = matched[(matched["ranks"] == 1) & matched["pool"].isin(calls["pool"])]
        # Ranks start their profilers at different moments, which each group's first collective absorbs.
        self._first = calls["collective"] == calls.groupby("pool")["collective"].transform("min")
        self._lateness = calls["lateness_ns"].mask(self._first, 0).groupby(calls["track"]).sum()
        self._owners = tracks(data).loc[self._lateness.index]
        self._span = float(self._owners["span_ns"].fillna(self._owners["kernel_ns"]).median())
        self._steps = int(calls.groupby("track")["step"].nunique().median())
        self._excess = _above_the_others(self._lateness)
        self._whole_excess = _above_the_others(calls.groupby("track")["lateness_ns"].sum())

    def suspects(self) -> list[Suspect]:
        late = self._excess[self._excess > LATE * self._span].sort_values(ascending=False).index.tolist()
        if self._calls.groupby("track").size().median() < _FEWEST_COLLECTIVES.get(self._steps, 3):
            return self._undecided(Verdict.TOO_SHORT, self._whole_excess, LATE)
        steady = self._steady(late)
        roots = [track for track in steady if self._is_root(track)]
        if len(roots) > 1 and 2 * len(roots) >= len(self._owners):
            return [self._suspect(Verdict.HALF_THE_JOB, roots[0], roots[1:])]
        if steady and not roots and self._owners["partial"][steady[0]]:
            return [self._suspect(Verdict.DAMAGED, steady[0])]
        if steady:
            return list(self._explained(roots, [track for track in steady if track not in roots]))
        start_up = self._undecided(Verdict.START_UP, self._whole_excess.drop(late), LATE)
        return self._undecided(Verdict.SPORADIC, self._excess, _LONG_STALL) or start_up

    def _undecided(self, verdict: Verdict, excess: "pd.Series[float]", share: float) -> list[Suspect]:
        notable = excess[(excess > share * self._span) & ~self._owners["partial"].reindex(excess.index)]
        if verdict is Verdict.START_UP:
            notable = notable[self._excess[notable.index] < notable / 2]
        return [self._suspect(verdict, notable.nlargest(1).index[0])] if len(notable) else []

    def _explained(self, roots: list[int], victims: list[int]) -> Iterator[Suspect]:
        for track in roots[:_MOST_NAMED]:
            cause = cause_of(self._data, track, self._peers(track))
            explained = cause.extra_ns >= LATE * self._span or np.isnan(self._owners["span_ns"][track])
            verdict = Verdict.STRAGGLER if explained else Verdict.UNEXPLAINED
            yield self._suspect(verdict, track, victims if len(roots) == 1 else [], cause)

    def _suspect(
        self, verdict: Verdict, track: int, others: list[int] | None = None, cause: Cause | None = None
    ) -> Suspect:
        own = self._calls[self._calls["track"] == track]
        whole = self._whole_excess[track]
        counts = len(own), int(own["last"].sum()), self._steps
        return Suspect(
            verdict, track, whole, whole - self._excess[track], self._span, *counts, tuple(others or ()), cause
        )

    def _steady(self, late: list[int]) -> list[int]:
        """Beside a far worse rank, it takes a significant result to be named as well."""
        if not late:
            return []
        calls = pd.concat([self._calls.assign(first=self._first), self._lone.assign(first=False)]).sort_index()
        skew = self._calls["wait_ns"].where(self._first).groupby(self._calls["track"]).max().median()
        tests = steadiness(calls, self._steps, max(self._span - skew, self._span / 10)).loc[late]
        major = self._excess[late] >= self._excess.max() / 2
        return tests.index[tests["significant"] | (tests["blatant"] & major)].tolist()

    @cached_property
    def _by_pool(self) -> pd.DataFrame:
        """Each track's lateness in each group, and its wait there for ranks that are later still."""
        calls = self._calls[~self._first]
        own, last = calls["track"].map(self._excess), calls["last_track"].map(self._excess)
        calls["wait_ns"] = calls["wait_ns"].where(last > own, 0)
        return calls.groupby(["track", "pool"])[["lateness_ns", "wait_ns"]].sum()

    @cached_property
    def _members(self) -> dict[object, Array]:
        return dict(self._calls.groupby("pool")["track"].unique().items())

    @cached_property
    def _profiles(self) -> pd.DataFrame:
        """All of each track's communication, matched or not."""
        calls = self._communication
        calls = calls.drop(self._calls.index[self._first])
        sends = calls["op"].isin((*POINT_TO_POINT, "send_recv")) & ~calls.index.isin(self._calls.index)
        profiles = calls.assign(sends=sends).groupby("track")[["dur_ns", "sends"]].sum()
        return profiles.join(events(self._data).groupby("track").size().rename("events"))

    def _peers(self, track: int) -> Array:
        """The intact others of the group in which it is latest; in a pipeline, those of its own stage."""
        members = self._members[self._by_pool["lateness_ns"][track].idxmax()]
        peers: Array = members[(members != track) & ~self._owners["partial"][members].to_numpy()]
        if self._profiles["sends"].any():
            roles = self._profiles[["sends", "events"]]
            peers = peers[np.isclose(roles.reindex(peers), roles.loc[track], rtol=[0.1, 0.02]).all(axis=1)]
            # The first and last stage look alike, and only a group of all ranks holds both.
            if len(members) == len(self._owners) and len(peers) < 2:
                return peers[:0]
        return peers

    def _is_root(self, track: int) -> bool:
        """A rank that is late in one group because it waited in another communicates as long as its peers do."""
        pools = self._by_pool.xs(track)
        worst = pools["lateness_ns"].idxmax()
        if self._owners["partial"][track] or pools["wait_ns"].drop(worst).sum() > _NOTICEABLE * self._span:
            return False
        totals = self._profiles["dur_ns"]
        spared = totals.reindex(self._peers(track)).median() - totals[track]
        return bool(spared >= max(pools["lateness_ns"].max() / 2, _NOTICEABLE * self._span))


def _above_the_others(values: "pd.Series[float]") -> "pd.Series[float]":
    """Each value less the median of the rest."""
    ordered, places = np.sort(values), values.rank(method="first").to_numpy() - 1
    middles = ((len(values) - 2) // 2, (len(values) - 1) // 2)
    medians: Array = np.mean([ordered[middle + (places <= middle)] for middle in middles], axis=0)
    return values - medians
