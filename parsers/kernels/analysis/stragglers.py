"""Which rank, if any, keeps the others of its window waiting. docs/kernels.md gives the method in words."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.causes import DelayCause, delay_cause
from parsers.kernels.analysis.lateness import WindowLateness, shows_lateness
from parsers.kernels.analysis.matching import match_collectives
from parsers.kernels.analysis.waiting import arrivals

# Shares of the traced span.
LATE_SHARE = 0.02  # a rank with a larger excess is late, and a cause must account for as much
_LONG_STALL_SHARE = 0.1  # an excess this large is mentioned even if it is not steady

# The collectives that a rank needs for a verdict.
_FEWEST_WITHOUT_STEPS = 8
_FEWEST_IN_ONE_STEP = 32
_FEWEST_IN_SEVERAL_STEPS = 3

_MOST_NAMED = 8  # in one window


class Verdict(Enum):
    STRAGGLER = auto()
    UNEXPLAINED = auto()  # late, but little in its own trace explains it
    DAMAGED = auto()  # late, but its trace lost events
    HALF_THE_JOB = auto()  # late, but so are half the ranks or more
    TOO_SHORT = auto()  # late, but over too few collectives
    START_UP = auto()  # late mostly in the first collectives
    SPORADIC = auto()  # very late, but not steadily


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
    also_late: tuple[int, ...] = ()  # tracks that are late because of it or, in HALF_THE_JOB, beside it
    cause: DelayCause | None = None

    @property
    def lasting_ns(self) -> float:
        """The excess after the first collectives."""
        return self.excess_ns - self.start_up_ns


def suspects(data: Data) -> list[Suspect]:
    """Each window's stragglers, worst first, or else its worst rank if the data cannot decide."""
    communication = _by_window(data.derived(match_collectives).calls)
    found = []
    for window_id, calls in _by_window(data.derived(arrivals)).items():
        if shows_lateness(calls).any():
            window = WindowLateness(data, calls, communication[window_id])
            found += _judge(data, window)
    return found


def _by_window(calls: pd.DataFrame) -> dict[Hashable, pd.DataFrame]:
    window_ids = calls["window_id"].unique()
    if len(window_ids) == 1:  # grouping would copy them all
        return {window_ids[0]: calls}
    return dict(iter(calls.groupby("window_id")))


def straggling_tracks(data: Data) -> set[int]:
    return {suspect.track for suspect in data.derived(suspects) if suspect.verdict is Verdict.STRAGGLER}


def _judge(data: Data, window: WindowLateness) -> list[Suspect]:
    if _is_too_short(window):
        return _mention_worst(window, Verdict.TOO_SHORT, _over(window, window.excess_with_start_up_ns, LATE_SHARE))

    late = _over(window, window.excess_ns, LATE_SHARE).sort_values(ascending=False).index.tolist()
    steady = window.steadily_late(late)
    if not steady:
        return _long_stall(window) or _start_up_skew(window, late)

    roots = [track for track in steady if window.is_root(track)]
    if not roots:
        worst = steady[0]
        return [_suspect(window, Verdict.DAMAGED, worst)] if window.tracks["partial"][worst] else []
    if len(roots) == 1:
        made_late = [track for track in steady if track not in roots]
        return [_with_cause(data, window, roots[0], also_late=made_late)]
    if len(roots) >= len(window.tracks) / 2:
        return [_suspect(window, Verdict.HALF_THE_JOB, roots[0], also_late=roots[1:])]
    return [_with_cause(data, window, track) for track in roots[:_MOST_NAMED]]


def _is_too_short(window: WindowLateness) -> bool:
    collectives = float(window.calls.groupby("track").size().median())
    if window.steps == 0:
        return collectives < _FEWEST_WITHOUT_STEPS
    if window.steps == 1:
        return collectives < _FEWEST_IN_ONE_STEP
    return collectives < _FEWEST_IN_SEVERAL_STEPS


def _long_stall(window: WindowLateness) -> list[Suspect]:
    return _mention_worst(window, Verdict.SPORADIC, _over(window, window.excess_ns, _LONG_STALL_SHARE))


def _start_up_skew(window: WindowLateness, late: list[int]) -> list[Suspect]:
    """Mentions a rank that only the first collectives make late, if they hold more than half of its excess."""
    excess_ns = _over(window, window.excess_with_start_up_ns.drop(late), LATE_SHARE)
    mostly_start_up = window.excess_ns[excess_ns.index] < excess_ns / 2
    return _mention_worst(window, Verdict.START_UP, excess_ns[mostly_start_up])


def _over(window: WindowLateness, excess_ns: "pd.Series[float]", share: float) -> "pd.Series[float]":
    """The excesses that are larger than a share of the window's span."""
    return excess_ns[excess_ns > share * window.span_ns]


def _mention_worst(window: WindowLateness, verdict: Verdict, excess_ns: "pd.Series[float]") -> list[Suspect]:
    """The intact track with the largest of these excesses, if there is one."""
    intact = excess_ns[~window.tracks["partial"].reindex(excess_ns.index)]
    return [_suspect(window, verdict, track) for track in intact.nlargest(1).index]


def _with_cause(data: Data, window: WindowLateness, track: int, also_late: Sequence[int] = ()) -> Suspect:
    cause = delay_cause(data, track, window.peers(track))
    explained = cause.extra_ns >= LATE_SHARE * window.span_ns
    # A format without start times cannot show an idle GPU, so no cause is demanded of it.
    has_no_times = np.isnan(window.tracks["span_ns"][track])
    verdict = Verdict.STRAGGLER if explained or has_no_times else Verdict.UNEXPLAINED
    return _suspect(window, verdict, track, also_late, cause)


def _suspect(
    window: WindowLateness,
    verdict: Verdict,
    track: int,
    also_late: Sequence[int] = (),
    cause: DelayCause | None = None,
) -> Suspect:
    calls = window.calls[window.calls["track"] == track]
    excess_ns = window.excess_with_start_up_ns[track]
    return Suspect(
        verdict=verdict,
        track=track,
        excess_ns=excess_ns,
        start_up_ns=excess_ns - window.excess_ns[track],
        span_ns=window.span_ns,
        collectives=len(calls),
        last_arrivals=int(calls["last"].sum()),
        steps=window.steps,
        also_late=tuple(also_late),
        cause=cause,
    )
