"""Timed blocks: each `X_start` with its `X_stop`. Either of the two is an edge."""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.training.analysis.logs import Log
from parsers.training.records import Event

_ONCE_IN_A_RUN = ("run", "init")


def timed_blocks(log: Log, only: tuple[str, ...] = ()) -> pd.DataFrame:
    """A row for each block, or for each with a name in `only`, in the log's order.

    The columns are worker, phase, epoch, line, end_line and seconds. The last two are NaN for a block still open.
    """
    edges = log.events_of(Event.START, Event.STOP)
    if only:
        edges = edges[edges["name"].isin(only)]
    edges, group = _grouped(edges)
    kept = ~_is_surplus_start(edges, group)
    edges, group = edges[kept], group[kept]

    is_start = _is_start(edges)
    next_is_own_stop = np.zeros(len(edges), bool)
    next_is_own_stop[:-1] = (group[1:] == group[:-1]) & ~is_start[1:]
    next_line = np.roll(edges["line"].to_numpy(), -1)
    time_s = edges["time_s"].to_numpy()
    seconds = np.roll(time_s, -1) - time_s

    blocks = edges[["worker", "name", "epoch", "line"]].rename(columns={"name": "phase"})
    blocks = blocks.assign(
        end_line=np.where(next_is_own_stop, next_line, np.nan),
        seconds=np.where(next_is_own_stop & (seconds >= 0), seconds, np.nan),
    )
    return blocks[is_start].sort_index()


def run_time(log: Log) -> float:
    """The seconds from the first `run_start` to the first `run_stop`, as MLPerf times a run; NaN without them."""
    starts = log.times_of(Event.START, "run")
    stops = log.times_of(Event.STOP, "run")
    if not len(starts) or not len(stops):
        return np.nan
    seconds = float(stops[0] - starts[0])
    return seconds if seconds >= 0 else np.nan


def _grouped(edges: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The edges sorted so that those of one worker, name and `block` stand together, and each one's group number."""
    keys = [
        edges["block"].to_numpy(np.int32, na_value=-1),
        edges["name"].cat.codes.to_numpy(),
        edges["worker"].to_numpy(),
    ]
    order = np.lexsort(keys)
    opens_group = np.ones(len(edges), bool)
    opens_group[1:] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    return edges.take(order), np.cumsum(opens_group)


def _is_surplus_start(edges: pd.DataFrame, group: Array) -> Array:
    """Of several starts in a row, all but the one that counts."""
    is_start = _is_start(edges)
    follows_a_start = np.zeros(len(edges), bool)
    follows_a_start[1:] = is_start[1:] & is_start[:-1] & (group[1:] == group[:-1])
    precedes_a_start = np.roll(follows_a_start, -1)
    # Several ranks, or one script twice, announce the same run; an iteration begun anew has replaced a dead one.
    first_counts = (edges["name"].isin(_ONCE_IN_A_RUN) | edges["block"].notna()).to_numpy()
    return np.where(first_counts, follows_a_start, precedes_a_start)


def _is_start(edges: pd.DataFrame) -> Array:
    return (edges["event"] == Event.START).to_numpy()
