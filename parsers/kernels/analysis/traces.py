"""The records of all files as one table of tracks and one of events. `track` is a row of the first."""

from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.records import COMM, COPY, EVENTS, TRACKS
from parsers.kernels.records.names import op_of

NS_PER_MS = 1e6


def tracks(data: Data) -> pd.DataFrame:
    """With `member`, the rank or else the device; `window`; and `cohort`, which numbers each run's windows apart."""
    return data.derived(_assembled)[0]


def events(data: Data) -> pd.DataFrame:
    return data.derived(_assembled)[1]


def kernels_of(data: Data, category: int) -> pd.DataFrame:
    work = events(data)
    return work.loc[work["category"] == category, ["track", "name", "step", "dur_ns"]]


def with_owners(data: Data, rows: pd.DataFrame, *more: str) -> pd.DataFrame:
    """Adds to rows with a `track` the columns that say whose they are."""
    owners = tracks(data)[["run", "rank", "device", "window", *more]].take(rows["track"].to_numpy())
    return pd.concat([rows, owners.set_axis(rows.index)], axis=1)


def within_steps(data: Data, rows: pd.DataFrame) -> pd.DataFrame:
    """Without work left over from before the first step, whose amount is chance. A trace without marks keeps all."""
    unmarked = tracks(data)["first_step"].isna().to_numpy()[rows["track"]]
    return rows.take(np.flatnonzero(rows["step"].notna() | unmarked))


def _assembled(data: Data) -> tuple[pd.DataFrame, pd.DataFrame]:
    owners, work = data.records(TRACKS), data.records(EVENTS, *EVENTS.schema.names)
    work["track"] = np.repeat(np.arange(len(owners), dtype=np.int32), owners["events"])
    work["end_ns"] = work["start_ns"] + work["dur_ns"]
    work["op"] = _ops(work)
    by_track = work.groupby("track")
    owners["span_ns"] = by_track["end_ns"].max()
    owners["first_step"] = by_track["step"].min()
    owners["kernel_ns"] = work["dur_ns"].where(work["category"] != COPY).groupby(work["track"]).sum()
    owners["partial"] = owners["file"].isin(data.partial_files) & ~owners["intact"]
    owners["member"] = owners["rank"].fillna(owners["device"])

    kept = ~_superseded(owners)
    if not kept.all():
        owners, work = owners[kept].reset_index(drop=True), work[kept[work["track"]]].reset_index(drop=True)
        work["track"] = np.repeat(np.arange(len(owners), dtype=np.int32), owners["events"])
    owners["window"] = _windows(owners)
    owners["cohort"] = owners.groupby(["run", "window"]).ngroup().to_numpy()
    origins = owners["origin_ns"]
    owners["origin_ns"] = (origins - origins.groupby(owners["cohort"]).transform("min")).astype(float)
    return owners, work


def _ops(work: pd.DataFrame) -> "pd.Series[Any]":
    """As the trace describes a collective, else as its kernel's name does."""
    comm = work.loc[work["category"] == COMM, ["name", "op"]]
    names = comm["name"].cat.remove_unused_categories()
    by_name = pd.array([op_of(name) for name in names.cat.categories], dtype="str").take(names.cat.codes.to_numpy())
    ops = comm["op"].astype("str").fillna(pd.Series(by_name, comm.index))
    return ops.astype("category").reindex(work.index)


def _superseded(owners: pd.DataFrame) -> Array:
    """xformers writes a CSV of durations beside each trace. The trace holds the same kernels, and more."""
    superseded = np.zeros(len(owners), bool)
    timed, totals = owners["origin_ns"].notna().to_numpy(), owners["kernel_ns"].to_numpy()
    untimed = ~timed & (owners["events"] > 0).to_numpy()
    if untimed.any():
        for rows in owners.groupby([owners["run"], owners["rank"].fillna(-1)]).indices.values():
            same_rank = np.asarray(rows)
            for trace in same_rank[timed[same_rank]]:
                if len(lists := same_rank[untimed[same_rank] & ~superseded[same_rank]]):
                    superseded[lists[np.argmin(np.abs(totals[lists] - totals[trace]))]] = True
    return superseded


def _windows(owners: pd.DataFrame) -> Array:
    """A member's tracks count up in order of time. One that lacks a window is lined up with one that has them all."""
    frame = pd.DataFrame(
        {
            "run": owners["run"].cat.codes,
            "member": owners["rank"].fillna(-2 - owners["device"].fillna(-1)),
            "time": owners["origin_ns"].astype(float),
            "step": owners["first_step"].astype(float),
        }
    ).sort_values("time", kind="stable")
    by_member = frame.groupby(["run", "member"])
    frame["window"], frame["count"] = by_member.cumcount(), by_member["member"].transform("size")
    complete = frame["count"] == frame.groupby("run")["count"].transform("max")
    windows: Array = frame["window"].sort_index().to_numpy(copy=True)
    usual = frame[complete].groupby(["run", "window"])[["step", "time"]].median()
    for (run, _), own in frame[~complete].groupby(["run", "member"]):
        windows[own.index] = _nearest_windows(own[["step", "time"]].to_numpy(), usual.xs(run).to_numpy())
    return windows


def _nearest_windows(own: Array, usual: Array) -> list[int]:
    """By first step, then by time, keeping the order and leaving a window for each track still to come."""
    chosen: list[int] = []
    for place, track in enumerate(own):
        first, last = chosen[-1] + 1 if chosen else 0, len(usual) - len(own) + place
        by_step, by_time = np.nan_to_num(np.abs(usual[first : last + 1] - track)).T
        chosen.append(first + int(np.lexsort((by_time, by_step))[0]))
    return chosen
