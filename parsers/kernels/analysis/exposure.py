"""Communication that no compute kernel hides, and what makes it take so long."""

from enum import StrEnum

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.busy import BusyTime, busy_times
from parsers.kernels.analysis.intervals import latest_earlier_end
from parsers.kernels.analysis.matching import match_collectives
from parsers.kernels.analysis.waiting import arrivals, bandwidths
from parsers.kernels.records import COMPUTE

SMALL_BYTES = 1 << 20  # below this, a collective's time is mostly latency
SLOW_GB_S = 10  # bus bandwidth under that of PCIe 3 or a 100 Gb/s network
_FEWEST_BYTES_TO_JUDGE_SPEED = 4 << 20


class Limit(StrEnum):
    """What a collective's time mostly is."""

    WAITING = "waiting"
    SMALL = "small"
    SLOW = "slow"
    SIZE = "size"


def communication_calls(data: Data) -> pd.DataFrame:
    """The communication events, with these columns added:

    - `exposed_ns`: its time that neither a compute kernel nor an earlier one of these covers
    - `wait_ns`: how much longer it took than on the last rank to arrive or, failing that, than the quickest like it
    - `is_first`: of its group in the trace, so that it takes up the skew between the ranks' profilers
    """
    calls = data.derived(match_collectives).calls
    exposed = np.concatenate([_exposed_ns(busy, busy.own(calls)) for busy in busy_times(data)])

    alike = calls.groupby(["window_id", "op", "bytes", "group"], dropna=False)["dur_ns"]
    above_the_quickest = (calls["dur_ns"] - alike.transform("min")).where(calls["bytes"].notna())
    measured = data.derived(arrivals)["wait_ns"].reindex(calls.index)
    return calls.assign(
        exposed_ns=exposed,
        wait_ns=np.fmax(measured, above_the_quickest.where(measured.isna())),
        is_first=~calls.duplicated(["track", "group"]),
    )


def _exposed_ns(busy: BusyTime, calls: pd.DataFrame) -> Array:
    starts, ends = busy.times(calls)
    new_starts = np.minimum(ends, np.maximum(starts, latest_earlier_end(np.nan_to_num(ends))))
    exposed: Array = ends - new_starts - busy.cover(COMPUTE).within(new_starts, ends)
    return exposed


def by_op_and_size(calls: pd.DataFrame, *more_keys: str) -> pd.DataFrame:
    """The calls' sums, their bandwidth without the waiting, and their `limit`."""
    calls = calls.assign(transfer_ns=calls["dur_ns"] - calls["wait_ns"].fillna(0))
    groups = calls.groupby([*more_keys, "op", "bytes", "group_size"], dropna=False)
    rows = groups[["dur_ns", "exposed_ns", "wait_ns"]].sum(min_count=1)
    rows["calls"] = groups.size()
    rows["transfer_ns"] = groups["transfer_ns"].median()
    rows["longest"] = groups["dur_ns"].idxmax()
    rows = rows.reset_index()
    rows = rows.join(bandwidths(rows, rows["transfer_ns"]))
    size = rows["bytes"].astype(float)
    first_that_holds = {
        Limit.WAITING: rows["wait_ns"] > rows["dur_ns"] / 2,
        Limit.SMALL: size < SMALL_BYTES,
        Limit.SLOW: (size >= _FEWEST_BYTES_TO_JUDGE_SPEED) & (rows["busbw_gb_s"] < SLOW_GB_S),
        Limit.SIZE: size.notna(),
    }
    limits = np.select(list(first_that_holds.values()), list(first_that_holds), "")
    return rows.assign(limit=pd.Series(limits, dtype="str").where(limits != ""))
