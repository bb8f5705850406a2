"""Numbers each rank's traces, so that those which were recorded together have the same number: their window."""

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array


def window_numbers(tracks: pd.DataFrame) -> Array:
    """Counts each rank's tracks in order of time. A rank that lacks a window is lined up with those that have all."""
    # Devices stand in for unknown ranks, as negative numbers so that neither is taken for the other.
    owners = tracks["rank"].fillna(-2 - tracks["device"].fillna(-1))
    starts = pd.DataFrame(
        {
            "run": tracks["run"].cat.codes,
            "owner": owners,
            "time": tracks["origin_ns"].astype(float),
            "step": tracks["first_step"].astype(float),
        }
    ).sort_values("time", kind="stable")
    by_owner = starts.groupby(["run", "owner"])
    starts["window"] = by_owner.cumcount()
    starts["count"] = by_owner["owner"].transform("size")
    windows: Array = starts["window"].sort_index().to_numpy(copy=True)

    has_all_windows = starts["count"] == starts.groupby("run")["count"].transform("max")
    window_starts = starts[has_all_windows].groupby(["run", "window"])[["step", "time"]].median()
    for (run, _), own in starts[~has_all_windows].groupby(["run", "owner"]):
        windows[own.index] = _nearest_windows(own[["step", "time"]].to_numpy(), window_starts.xs(run).to_numpy())
    return windows


def _nearest_windows(track_starts: Array, window_starts: Array) -> list[int]:
    """For each of one rank's tracks, the window that starts nearest to it: by first step, then by time.

    The tracks keep their order, and a window is left for each track that is still to come.
    """
    missing = len(window_starts) - len(track_starts)
    chosen: list[int] = []
    for position, start in enumerate(track_starts):
        first = chosen[-1] + 1 if chosen else 0
        last = position + missing
        step_distances, time_distances = np.nan_to_num(np.abs(window_starts[first : last + 1] - start)).T
        nearest = np.lexsort((time_distances, step_distances))[0]
        chosen.append(first + int(nearest))
    return chosen
