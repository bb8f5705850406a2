"""Where one rank spends more time than its peers, the ranks that do the same work."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.busy import split, whole_tracks
from parsers.kernels.analysis.matching import match_collectives
from parsers.kernels.analysis.traces import NS_PER_MS, in_batches, traced_ns, tracks_of, within_steps
from parsers.kernels.records import COMPUTE

# What makes a kernel slow on one rank.
_FEWEST_CALLS = 3
_MUCH_SLOWER = 1.5  # times the peers' median
_AHEAD_OF_RUNNER_UP = 2  # times as far above that median as the next slowest rank, or it is not one rank's problem
_LEAST_SHARE = 0.02  # of the traced span, lost over all its calls


@dataclass(frozen=True)
class DelayCause:
    kind: Literal["slower kernels", "more kernels", "idle", "copies"]
    extra_ns: float  # the time that it takes beyond the peers' median
    kernel: str | None = None  # the one that adds most
    kernel_ratio: float = np.nan  # of that kernel's mean duration to the peers'
    overall_ratio: float = np.nan  # the same for all kernels together
    extra_calls: int = 0


def delay_cause(data: Data, track: int, peers: Array) -> DelayCause:
    """The cause on which the track loses most time against its peers."""
    gaps = data.derived(_time_between_kernels)
    extra = (gaps.loc[track] - gaps.reindex(peers).median()).fillna(0)
    idle_ns, copies_ns = extra.to_numpy()
    causes = [*_causes_in_kernels(data, track, peers), DelayCause("idle", idle_ns), DelayCause("copies", copies_ns)]
    return max(causes, key=lambda cause: cause.extra_ns)


def slow_kernels(data: Data) -> pd.DataFrame:
    """Kernels that one rank runs as often as its peers do, and much more slowly. Worst first.

    `median` is that rank's duration, and `usual` the median over its `peers`.
    """
    tracks = tracks_of(data)[["window_id", "partial", "span_ns", "kernel_ns"]]
    times = data.derived(_kernel_times).join(tracks, on="track")
    comparable = (times["calls"] >= _FEWEST_CALLS) & ~times["partial"]
    times = times[comparable].sort_values("median", ascending=False)

    same_work = ["window_id", "name", "calls"]
    is_slowest = ~times.duplicated(same_work)
    peers = times[~is_slowest].groupby(same_work)["median"].agg(usual="median", runner_up="max", peers="size")
    rows = times[is_slowest].join(peers, on=same_work, how="inner")
    extra_per_call = rows["median"] - rows["usual"]
    rows["extra_ns"] = extra_per_call * rows["calls"]

    stands_alone = extra_per_call > _AHEAD_OF_RUNNER_UP * (rows["runner_up"] - rows["usual"])
    matters = rows["extra_ns"] > _LEAST_SHARE * traced_ns(rows)
    much_slower = (rows["median"] >= _MUCH_SLOWER * rows["usual"]) & (rows["usual"] > 0)
    return rows[stands_alone & matters & much_slower].sort_values("extra_ns", ascending=False, ignore_index=True)


def _kernel_times(data: Data) -> pd.DataFrame:
    """The count and the mean and median duration of each track's calls of each compute kernel."""

    def times(events: pd.DataFrame) -> pd.DataFrame:
        kernels = within_steps(data, events.loc[events["class_code"] == COMPUTE, ["track", "name", "step", "dur_ns"]])
        by_kernel = kernels.groupby(["track", "name"])["dur_ns"]
        return by_kernel.agg(calls="size", mean="mean", median="median").reset_index()

    return in_batches(data, times).reset_index(drop=True)


def _causes_in_kernels(data: Data, track: int, peers: Array) -> list[DelayCause]:
    """Splits the track's extra compute time into the part from longer calls and the part from more calls."""
    compared = [track, *peers]
    times = data.derived(_kernel_times)
    times = times[times["track"].isin(compared)]
    if times.empty:
        return []
    calls = times.pivot(index="track", columns="name", values="calls").reindex(compared).fillna(0)
    means = times.pivot(index="track", columns="name", values="mean").reindex(compared)

    # From here on, each series has a value for each kernel.
    own_calls, usual_calls = calls.iloc[0], calls.iloc[1:].median()
    own_mean, usual_mean = means.iloc[0], means.iloc[1:].median()
    common_calls = np.minimum(own_calls, usual_calls)
    extra_ns = own_mean.fillna(0) * own_calls - usual_mean.fillna(0) * usual_calls
    from_longer_calls = ((own_mean - usual_mean) * common_calls).fillna(0)
    from_more_calls = extra_ns - from_longer_calls

    slowest = str(from_longer_calls.idxmax())
    usual_total_ns = max((usual_mean * common_calls).sum(), 1)
    slower_kernels = DelayCause(
        "slower kernels",
        from_longer_calls.sum(),
        kernel=slowest,
        kernel_ratio=(own_mean / usual_mean)[slowest],
        overall_ratio=1 + from_longer_calls.sum() / usual_total_ns,
    )
    more_kernels = DelayCause(
        "more kernels",
        from_more_calls.sum(),
        kernel=str(from_more_calls.idxmax()),
        extra_calls=round((own_calls - usual_calls).clip(lower=0).sum()),
    )
    return [slower_kernels, more_kernels]


def _time_between_kernels(data: Data) -> pd.DataFrame:
    """Each track's time without a kernel, as `idle` and `copies`.

    It counts from the track's first collective: before that, the ranks are not in step.
    """
    first_collective = data.derived(match_collectives).calls.groupby("track")["start_ns"].min()
    parts = split(data, whole_tracks(data).assign(start_ns=first_collective))
    return parts[["idle_ms", "copy_ms"]].set_axis(["idle", "copies"], axis=1) * NS_PER_MS
