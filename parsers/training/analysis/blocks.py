"""Timed blocks: each `X_start` with its `X_stop`."""

import numpy as np
import pandas as pd

from parsers.training.analysis.logs import Log
from parsers.training.records import Event


def timed_blocks(log: Log, only: tuple[str, ...] = ()) -> pd.DataFrame:
    """Columns worker, phase, epoch, line, end_line and seconds; the last two are NaN for a block still open."""
    edges = log.events_of(Event.START, Event.STOP)
    edges = edges[edges["name"].isin(only)] if only else edges
    keys = [edges["block"].to_numpy(np.int32, na_value=-1), edges["name"].cat.codes.to_numpy()]
    keys.append(edges["worker"].to_numpy())
    order = np.lexsort(keys)
    edges = edges.take(order)
    is_start = (edges["event"] == Event.START).to_numpy()
    opens_group = np.ones(len(edges), bool)
    opens_group[1:] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    repeats = is_start & ~opens_group & np.roll(is_start, 1)
    # Several ranks, or one script twice, announce the same run; an iteration begun anew has replaced a dead one.
    first_counts = (edges["name"].isin(("run", "init")) | edges["block"].notna()).to_numpy()
    kept = ~np.where(first_counts, repeats, np.roll(repeats, -1))
    group = np.cumsum(opens_group)[kept]
    edges, is_start = edges[kept], is_start[kept]
    closed = np.append((group[1:] == group[:-1]) & ~is_start[1:], False)[: len(edges)]
    line, time_s = edges["line"].to_numpy(), edges["time_s"].to_numpy()
    seconds = np.roll(time_s, -1) - time_s
    blocks = edges[["worker", "name", "epoch", "line"]].rename(columns={"name": "phase"})
    blocks = blocks.assign(
        end_line=np.where(closed, np.roll(line, -1), np.nan), seconds=np.where(closed & (seconds >= 0), seconds, np.nan)
    )
    return blocks[is_start].sort_index()


def run_time(log: Log) -> float:
    """From the first `run_start` to the first `run_stop`, as MLPerf times a run."""
    edges = log.events[log.events["name"] == "run"]
    start, stop = (edges.loc[edges["event"] == edge, "time_s"].dropna() for edge in (Event.START, Event.STOP))
    seconds = float(stop.iloc[0] - start.iloc[0]) if len(start) and len(stop) else np.nan
    return seconds if seconds >= 0 else np.nan
