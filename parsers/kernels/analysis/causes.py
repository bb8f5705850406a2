"""Where one rank spends more time than the ranks that do the same work."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.steps import covered
from parsers.kernels.analysis.traces import events, kernels_of, tracks, within_steps
from parsers.kernels.records import COMM, COMPUTE, COPY

_MUCH_SLOWER = 1.5
_FEWEST_CALLS = 3
_LEAST_SHARE = 0.02  # of the traced span


@dataclass(frozen=True)
class Cause:
    kind: Literal["slower kernels", "more kernels", "idle", "copies"]
    extra_ns: float
    kernel: str | None = None  # the one that adds most
    ratio: float = np.nan  # of that kernel's mean duration to the peers'
    overall_ratio: float = np.nan  # the same for all kernels together
    extra_calls: int = 0


def kernel_times(data: Data) -> pd.DataFrame:
    """For each track and compute kernel."""
    kernels = within_steps(data, kernels_of(data, COMPUTE))
    times = kernels.groupby(["track", "name"])["dur_ns"].agg(calls="size", mean="mean", median="median")
    return times.reset_index()


def cause_of(data: Data, track: int, peers: Array) -> Cause:
    gaps = data.derived(_gaps)
    idle, copies = (gaps.loc[track] - gaps.reindex(peers).median()).fillna(0).to_numpy()
    causes = [*_in_kernels(data, track, peers), Cause("idle", idle), Cause("copies", copies)]
    return max(causes, key=lambda cause: cause.extra_ns)


def _in_kernels(data: Data, track: int, peers: Array) -> list[Cause]:
    """The difference in compute time, split into that of durations and that of counts."""
    times = data.derived(kernel_times)
    times = times[times["track"].isin([track, *peers])]
    if times.empty:
        return []
    calls, means = (
        times.pivot(index="track", columns="name", values=column).reindex([track, *peers])
        for column in ("calls", "mean")
    )
    own_calls, usual_calls = calls.iloc[0].fillna(0), calls.iloc[1:].fillna(0).median()
    own, usual = means.iloc[0], means.iloc[1:].median()
    both = np.minimum(own_calls, usual_calls)
    slower = ((own - usual) * both).fillna(0)
    more = (own.fillna(0) * own_calls - usual.fillna(0) * usual_calls) - slower
    slowest, most_added = str(slower.idxmax()), str(more.idxmax())
    ratio, overall = (own / usual)[slowest], 1 + slower.sum() / max((usual * both).sum(), 1)
    return [
        Cause("slower kernels", slower.sum(), slowest, ratio, overall),
        Cause("more kernels", more.sum(), most_added, extra_calls=round((own_calls - usual_calls).clip(lower=0).sum())),
    ]


def _gaps(data: Data) -> pd.DataFrame:
    """Each track's time without a kernel, from its first collective on: before that, ranks are not in step."""
    work = events(data)[["track", "category", "start_ns", "end_ns"]]
    begun = work["start_ns"].where(work["category"] == COMM).groupby(work["track"]).transform("min")
    work = work[work["end_ns"] >= begun].assign(start_ns=np.maximum(work["start_ns"], begun))
    span = (work["end_ns"] - begun).groupby(work["track"]).max()
    busy, in_kernels = covered(work, "track"), covered(work[work["category"] != COPY], "track")
    return pd.DataFrame({"idle": span - busy, "copies": busy - in_kernels}).reindex(tracks(data).index)


def slow_kernels(data: Data) -> pd.DataFrame:
    """Kernels that one rank runs as often as others do, and much more slowly. Worst first."""
    owners = tracks(data)
    times = data.derived(kernel_times).join(owners[["cohort", "partial", "span_ns", "kernel_ns"]], on="track")
    times = times[(times["calls"] >= _FEWEST_CALLS) & ~times["partial"]].sort_values("median", ascending=False)
    keys = ["cohort", "name", "calls"]
    slowest = ~times.duplicated(keys)
    others = times[~slowest].groupby(keys)["median"].agg(usual="median", runner_up="max", peers="size")
    rows = times[slowest].join(others, on=keys, how="inner")
    rows["extra_ns"] = (rows["median"] - rows["usual"]) * rows["calls"]
    alone = rows["median"] - rows["usual"] > 2 * (rows["runner_up"] - rows["usual"])
    matters = rows["extra_ns"] > _LEAST_SHARE * rows["span_ns"].fillna(rows["kernel_ns"])
    much_slower = (rows["median"] >= _MUCH_SLOWER * rows["usual"]) & (rows["usual"] > 0)
    return rows[alone & matters & much_slower].sort_values("extra_ns", ascending=False, ignore_index=True)
