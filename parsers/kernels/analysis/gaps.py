"""The intervals in which a GPU runs nothing."""

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.host import host_of
from parsers.kernels.analysis.idling import LONGEST_LATENCY_NS, Reason, is_serving, reasons_of
from parsers.kernels.analysis.intervals import Cover, latest_earlier_end
from parsers.kernels.analysis.steps import step_spans
from parsers.kernels.analysis.traces import events_of_track
from parsers.kernels.records.linking import values_at

NO_GAPS = pd.DataFrame(
    columns=["track", "start_ns", "end_ns", "dur_ns", "step", "cause", "reason", "host_activity", "next_kernel"]
).astype({"track": int, "start_ns": float, "end_ns": float, "dur_ns": float})


def gaps_of(data: Data, track: int) -> pd.DataFrame:
    """One track's gaps in order, with `step`, `cause`, `reason`, `host_activity` and `next_kernel`.

    A column for each Reason has its part of the gap.
    """
    events = events_of_track(data, track)
    host = host_of(data, track)
    starts, ends = events["start_ns"].to_numpy(), events["end_ns"].to_numpy()
    idle_since = latest_earlier_end(ends)
    enders = np.flatnonzero((starts > idle_since) & np.isfinite(idle_since))
    gaps = pd.DataFrame({"track": track, "start_ns": idle_since[enders], "end_ns": starts[enders]})
    gaps["dur_ns"] = gaps["end_ns"] - gaps["start_ns"]
    gaps["next_kernel"] = events["name"].array.take(enders)
    gaps["launch"] = host.launches[enders]

    steps = data.derived(step_spans)
    steps = steps[steps["track"] == track]
    gaps["step"] = steps["step"].array.take(np.searchsorted(steps["end_ns"], gaps["start_ns"], side="right"))

    launch_times = host.launch_times[enders]
    is_long = gaps["dur_ns"] > LONGEST_LATENCY_NS
    launch_ends = values_at(host.ends, gaps["launch"].to_numpy(), np.nan)
    is_still_launching = is_long & (launch_ends > gaps["start_ns"] + gaps["dur_ns"] / 2)
    was_launched_late = (launch_times > gaps["start_ns"]) | is_still_launching
    gaps["cause"] = np.select([was_launched_late, np.isnan(launch_times)], ["host", Reason.UNKNOWN], Reason.QUEUED)
    gaps = gaps.join(reasons_of(gaps[was_launched_late], host, Cover.of(starts, ends), is_serving(host, events)))
    gaps.loc[is_long & (gaps["cause"] == Reason.QUEUED), "reason"] = Reason.UNSEEN_WORK.value
    gaps["reason"] = gaps["reason"].fillna(gaps["cause"]).astype("str")
    for reason in Reason:
        gaps[reason] = gaps[reason].fillna(gaps["dur_ns"].where(gaps["reason"] == reason, 0))
    return gaps
