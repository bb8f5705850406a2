"""How much of its steps a run's worst rank loses to idling and to exposed communication, and to what."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.kernels.analysis.exposure import by_op_and_size, communication_calls
from parsers.kernels.analysis.gaps import gaps_of
from parsers.kernels.analysis.host import host_of
from parsers.kernels.analysis.idling import Reason
from parsers.kernels.analysis.steps import time_of_working_gpus
from parsers.kernels.analysis.traces import NS_PER_MS
from parsers.kernels.records import Role

LEAST_SHARE = 0.1  # of the steps' time; a smaller loss is not mentioned
_ENOUGH_STEPS = 3  # for the later ones to show what the first one hides
_LEAST_MS = 1  # in all: a shorter trace is a test of a few kernels

# How much of a step the profiler's own work on the host may have added.
_OVERHEAD = 0.2
_OVERHEAD_WITH_STACKS = 0.5
_MAY_BE_ALL_OVERHEAD = [Reason.LAUNCHES, Reason.QUEUED, Reason.UNKNOWN]
_SLOWED_BY_OVERHEAD = [Reason.HOST_CODE, Reason.SYNCHRONISATION]
NO_FAULT = [Reason.PROFILER, Reason.NO_REQUESTS, Reason.UNSEEN_WORK]


@dataclass(frozen=True)
class Loss:
    """Times are sums over the track's marked steps or, without any, over its whole trace."""

    track: int
    steps: int
    span_ms: float
    lost_ms: float
    excused_ms: float  # the part that tracing may have caused, or that is no fault
    parts: pd.DataFrame  # gaps, or communication calls

    @property
    def share(self) -> float:
        return self.lost_ms / self.span_ms

    @property
    def certain_share(self) -> float:
        return (self.lost_ms - self.excused_ms) / self.span_ms

    def per_step(self, total: float) -> float:
        return total / max(1, self.steps)

    @property
    def gain_ms(self) -> float:
        return self.per_step(self.lost_ms - self.excused_ms)


def idle_losses(data: Data) -> Iterator[Loss]:
    for worst in _worst_tracks(data, "idle_ms"):
        gaps = gaps_of(data, worst["track"])
        gaps = gaps[gaps["start_ns"] >= worst["start_ns"]]
        by_reason = gaps[list(Reason)].sum() / NS_PER_MS
        overhead = _OVERHEAD_WITH_STACKS if host_of(data, worst["track"]).has_python_stacks else _OVERHEAD
        excused = by_reason[NO_FAULT].sum() + overhead * by_reason[_SLOWED_BY_OVERHEAD].sum()
        excused += min(by_reason[_MAY_BE_ALL_OVERHEAD].sum(), overhead * worst["span_ms"])
        yield Loss(worst["track"], worst["steps"], worst["span_ms"], worst["idle_ms"], excused, gaps)


def uncounted_waits(data: Data) -> dict[str, tuple[int, float]]:
    """By run, a track and the ms from the start of its first step to its first GPU work, where that is a large part.

    Idle time counts from the first GPU work on, so a trace of one step would hide a slow data loader.
    """
    found = {}
    sums = data.derived(time_of_working_gpus).query(f"0 < steps < {_ENOUGH_STEPS} and start_ns == 0").reset_index()
    for first in rows_in(sums.drop_duplicates("run")):
        host = host_of(data, first["track"])
        starts = host.starts[host.rows(Role.STEP)]
        wait_ms = -max(starts[starts <= 0], default=0) / NS_PER_MS
        if wait_ms >= max(_LEAST_MS, LEAST_SHARE * (wait_ms + first["span_ms"])):
            found[first["run"]] = first["track"], wait_ms
    return found


def communication_losses(data: Data) -> Iterator[Loss]:
    """A trace without compute is a benchmark of communication, which has nothing to hide behind."""
    for worst in _worst_tracks(data, "exposed_comm_ms"):
        if not worst["busy_compute_ms"]:
            continue
        calls = data.derived(communication_calls)
        calls = calls[(calls["track"] == worst["track"]) & (calls["end_ns"] > worst["start_ns"])]
        skew_ns = calls.loc[calls["is_first"], ["exposed_ns", "wait_ns"]].min(axis=1, skipna=False).sum()
        yield Loss(
            worst["track"], worst["steps"], worst["span_ms"], worst["exposed_comm_ms"], skew_ns / NS_PER_MS, calls
        )


def largest_reasons(loss: Loss) -> "pd.Series[float]":
    """The share of the idle time that each reason has, the largest first."""
    totals = loss.parts[list(Reason)].sum()
    return totals.sort_values(ascending=False).div(totals.sum())


def largest_messages(loss: Loss) -> pd.DataFrame:
    """A row for each collective and size, the most exposed first, with that `share`."""
    rows = by_op_and_size(loss.parts).sort_values("exposed_ns", ascending=False)
    return rows.assign(share=rows["exposed_ns"] / rows["exposed_ns"].sum())


def _worst_tracks(data: Data, part: str) -> Iterator[Row]:
    """For each run, the track with the largest share of that part. One that lost events only seems to idle."""
    sums = data.derived(time_of_working_gpus).reset_index()
    sums["share"] = sums[part] / sums["span_ms"]
    notable = sums[(sums["share"] >= LEAST_SHARE) & (sums[part] >= _LEAST_MS) & ~sums["partial"]]
    return rows_in(notable.sort_values("share", ascending=False, kind="stable").drop_duplicates("run"))
