"""How late each rank of one window is, and whether that is its own doing. stragglers.py draws the verdict from it."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.ops import POINT_TO_POINT
from parsers.kernels.analysis.steadiness import steadiness
from parsers.kernels.analysis.traces import traced_ns, tracks_of

_NOTICEABLE_SHARE = 0.01  # of the traced span
_MOST_SHRINKAGE = 10  # taking out the start-up skew leaves at least a tenth of the span

# Ranks are of one pipeline stage if their counts of sends and of all events agree within these shares.
_SENDS_TOLERANCE = 0.1
_EVENTS_TOLERANCE = 0.02


def shows_lateness(arrivals: pd.DataFrame) -> "pd.Series[bool]":
    """Marks the calls whose collective has enough ranks to show that one of them is late.

    SendRecv needs three: two ranks always run it together, also where one waits for the other by design.
    """
    fewest_ranks = np.where(arrivals["op"] == "send_recv", 3, 2)
    return arrivals["ranks"] >= fewest_ranks


_AMONG_THE_WORST_SHARE = 0.5  # of the worst rank's excess


class WindowLateness:
    """Built from one window's matched `arrivals`, and from all of its `communication` kernels, matched or not.

    A track's excess is its total lateness above the median of the other tracks' totals.
    """

    def __init__(self, data: Data, arrivals: pd.DataFrame, communication: pd.DataFrame) -> None:
        calls = arrivals[shows_lateness(arrivals)]
        self.calls = calls
        self._data = data
        self._communication = communication
        self._lone_calls = arrivals[(arrivals["ranks"] == 1) & arrivals["pool"].isin(calls["pool"])]
        # Ranks start their profilers at different moments, which each group's first collective absorbs.
        self._is_first = calls["collective"] == calls.groupby("pool")["collective"].transform("min")

        lateness = calls["lateness_ns"]
        self.excess_ns = _above_the_others(lateness.mask(self._is_first, 0).groupby(calls["track"]).sum())
        self.excess_with_start_up_ns = _above_the_others(lateness.groupby(calls["track"]).sum())

        self.tracks = tracks_of(data).loc[self.excess_ns.index]
        self.span_ns = float(traced_ns(self.tracks).median())
        self.steps = int(calls.groupby("track")["step"].nunique().median())

    def steadily_late(self, late: list[int]) -> list[int]:
        """Those of the late tracks that are late throughout the window, in the order given."""
        if not late:
            return []
        columns = ["track", "step", "ranks", "delay_ns"]
        shared_calls = self.calls[columns].assign(first=self._is_first)
        lone_calls = self._lone_calls[columns].assign(first=False)
        calls = pd.concat([shared_calls, lone_calls]).sort_index()
        tests = steadiness(calls, self.steps, self._span_after_start_up_ns()).loc[late]
        # Beside a far worse rank, it takes a significant result to be named as well.
        among_the_worst = self.excess_ns[late] >= self.excess_ns.max() * _AMONG_THE_WORST_SHARE
        steady = tests["significant"] | (tests["obvious"] & among_the_worst)
        return tests.index[steady].tolist()

    def is_root(self, track: int) -> bool:
        """Whether the track is late by itself, and not because it waited for another rank.

        A rank that is late in one group because it waited in another communicates as long as its peers do.
        """
        if self.tracks["partial"][track]:
            return False
        noticeable_ns = _NOTICEABLE_SHARE * self.span_ns
        pools = self._by_track_and_pool.xs(track)
        waits_elsewhere = pools["wait_ns"].drop(self._worst_pool(track))
        if waits_elsewhere.sum() > noticeable_ns:
            return False
        comm_ns = self._totals["dur_ns"]
        less_than_peers_ns = comm_ns.reindex(self.peers(track)).median() - comm_ns[track]
        half_its_lateness_ns = pools["lateness_ns"].max() / 2
        return bool(less_than_peers_ns >= max(half_its_lateness_ns, noticeable_ns))

    def peers(self, track: int) -> Array:
        """The intact other tracks of the pool in which this one is most late; in a pipeline, those of its own stage."""
        members = self._tracks_in_pool[self._worst_pool(track)]
        intact = ~self.tracks["partial"][members].to_numpy()
        peers: Array = members[(members != track) & intact]
        is_pipeline = self._totals["sends"].any()
        if not is_pipeline:
            return peers

        peers = peers[self._same_stage(track, peers)]
        # The first and the last stage look alike, and only a group of all ranks holds both.
        may_be_the_other_end = len(members) == len(self.tracks) and len(peers) < 2
        return peers[:0] if may_be_the_other_end else peers

    def _same_stage(self, track: int, others: Array) -> Array:
        theirs = self._totals.reindex(others)
        same_sends = np.isclose(theirs["sends"], self._totals["sends"][track], rtol=_SENDS_TOLERANCE)
        same_events = np.isclose(theirs["events"], self._totals["events"][track], rtol=_EVENTS_TOLERANCE)
        same: Array = same_sends & same_events
        return same

    def _span_after_start_up_ns(self) -> float:
        first_waits = self.calls["wait_ns"].where(self._is_first)
        start_up_skew = first_waits.groupby(self.calls["track"]).max().median()
        return max(self.span_ns - start_up_skew, self.span_ns / _MOST_SHRINKAGE)

    def _worst_pool(self, track: int) -> Hashable:
        pool: Hashable = self._by_track_and_pool["lateness_ns"][track].idxmax()
        return pool

    @cached_property
    def _by_track_and_pool(self) -> pd.DataFrame:
        """Each track's lateness in each group, and its wait there for ranks that are later still."""
        calls = self.calls.loc[~self._is_first, ["track", "pool", "last_track", "lateness_ns", "wait_ns"]]
        own_excess = calls["track"].map(self.excess_ns)
        excess_of_last = calls["last_track"].map(self.excess_ns)
        calls["wait_ns"] = calls["wait_ns"].where(excess_of_last > own_excess, 0)
        return calls.groupby(["track", "pool"])[["lateness_ns", "wait_ns"]].sum()

    @cached_property
    def _tracks_in_pool(self) -> dict[Hashable, Array]:
        return dict(self.calls.groupby("pool")["track"].unique().items())

    @cached_property
    def _totals(self) -> pd.DataFrame:
        """Each track's communication time and point-to-point `sends`, without first collectives, and its `events`."""
        calls = self._communication[["track", "op", "dur_ns"]].drop(self.calls.index[self._is_first])
        in_a_collective = calls.index.isin(self.calls.index)
        sends = calls["op"].isin((*POINT_TO_POINT, "send_recv")) & ~in_a_collective
        totals = calls.assign(sends=sends).groupby("track")[["dur_ns", "sends"]].sum()
        return totals.join(tracks_of(self._data)["events"])


def _above_the_others(values: "pd.Series[float]") -> "pd.Series[float]":
    """Each value less the median of the rest."""
    ordered = np.sort(values)
    positions = values.rank(method="first").to_numpy() - 1

    def nth_of_the_rest(n: int) -> Array:
        # Taking a value out moves those after it down by one.
        return ordered[np.where(positions <= n, n + 1, n)]

    others = len(values) - 1
    lower_middle = nth_of_the_rest((others - 1) // 2)
    upper_middle = nth_of_the_rest(others // 2)
    medians: Array = (lower_middle + upper_middle) / 2
    return values - medians
