"""The charts of the kernel views."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array, Bars, Figure, Heatmap, Histogram, Lane, LineChart, Mark, Series, Timeline
from parsers.core.model.symbols import short_names
from parsers.core.model.views import Focus, Row
from parsers.core.tables.data import Data
from parsers.kernels.analysis.steps import PARTS
from parsers.kernels.analysis.traces import NS_PER_MS, events, tracks
from parsers.kernels.analysis.waiting import arrivals, collectives
from parsers.kernels.findings import straggling_tracks
from parsers.kernels.records import CLASSES

_MOST_CELLS = 1 << 21


def durations(focus: Focus) -> Figure:
    marks = [Mark(focus.row["dur_ms"], "this call")] if "dur_ms" in focus.row else []
    return Histogram(
        f"{_short(focus.row)} · duration, ms", _calls_of_name(focus)["dur_ns"].to_numpy() / NS_PER_MS, marks=marks
    )


def totals_by_rank(focus: Focus) -> Figure:
    totals = _calls_of_name(focus).groupby("track")["dur_ns"].sum()
    return _bars(focus.data, f"{_short(focus.row)} · total, ms", totals.to_frame("total_ms") / NS_PER_MS)


def _calls_of_name(focus: Focus) -> pd.DataFrame:
    work = events(focus.data)
    calls = work[["track", "dur_ns"]].take(focus.data.derived(_rows_by_name)[focus.row["name"]])
    in_run = (tracks(focus.data)["run"] == focus.row["run"]).to_numpy()
    return calls.take(np.flatnonzero(in_run[calls["track"]]))


def _rows_by_name(data: Data) -> dict[Hashable, Array]:
    return {name: np.asarray(rows) for name, rows in events(data).groupby("name").indices.items()}


def rank_bars(focus: Focus) -> Figure:
    """The cursor's column if it is a time; else compute and communication, stacked."""
    columns = [focus.column.name] if focus.column.type.unit == "ms" else ["compute_ms", "comm_ms"]
    rows = focus.rows[focus.rows["cohort"] == focus.row["cohort"]].set_index("track")
    return _bars(focus.data, f"{' + '.join(columns)} by rank", rows[columns], focus.row["track"])


def arrival_bars(focus: Focus) -> Figure:
    calls = focus.data.derived(arrivals)
    own = (calls["cohort"] == focus.row["cohort"]) & (calls["collective"] == focus.row["collective"])
    calls = calls[own].set_index("track").sort_values("dur_ns")
    parts = pd.DataFrame({"transfer_ms": calls["transfer_ns"], "wait_ms": calls["wait_ns"].fillna(0)}) / NS_PER_MS
    return _bars(focus.data, f"collective {focus.row['collective']} by rank, the last to arrive first", parts)


def _bars(data: Data, title: str, by_track: pd.DataFrame, cursor: int | None = None) -> Bars:
    order = by_track.index.tolist()
    flags = {order.index(track): "straggler" for track in straggling_tracks(data).intersection(order)}
    parts = {str(name): values.to_numpy(float) for name, values in by_track.items()}
    return Bars(
        title, data.derived(_labels)[order].tolist(), parts, None if cursor is None else order.index(cursor), flags
    )


def _labels(data: Data) -> Array:
    owners = tracks(data)
    labels = ("rank " + owners["rank"].astype("str")).fillna("device " + owners["device"].astype("str")).fillna("?")
    several = owners.groupby("run")["window"].transform("max") > 0
    return labels.mask(several, labels + " w" + owners["window"].astype("str")).to_numpy()


def step_bars(focus: Focus) -> Figure:
    in_run = (focus.rows["run"] == focus.row["run"]).to_numpy(bool)
    rows = focus.rows[in_run]
    steps = ("step " + rows["step"].astype("str")).fillna("no step")
    labels = [f"{owner} {step}" for owner, step in zip(focus.data.derived(_labels)[rows["track"]], steps, strict=True)]
    parts = {part: rows[part].to_numpy() for part in PARTS}
    return Bars("where each step's time goes, ms", labels, parts, int(np.count_nonzero(in_run[: focus.position])))


def lateness_heatmap(focus: Focus) -> Figure | None:
    return focus.data.derived(_heatmap, focus.row["cohort"])


def _heatmap(data: Data, cohort: int) -> Figure | None:
    calls = data.derived(arrivals)
    calls = calls[(calls["cohort"] == cohort) & (calls["ranks"] > 1)]
    if calls.empty:
        return None
    members = tracks(data).loc[calls["track"].unique()].sort_values("member").index
    # With many groups most cells would be empty, so a column is each rank's nth collective; in long traces, several.
    places = calls.groupby("track").cumcount().to_numpy() if calls["pool"].nunique() > 2 else calls["collective"]
    stride = -(-(int(places.max()) + 1) * len(members) // _MOST_CELLS)
    grid = np.full((len(members), places.max() // stride + 1), np.nan)
    np.fmax.at(
        grid, (members.get_indexer(pd.Index(calls["track"])), places // stride), calls["lateness_ns"] / NS_PER_MS
    )
    columns = [str(column * stride) for column in range(grid.shape[1])]
    return Heatmap("lateness, ms · rank × collective", grid, data.derived(_labels)[members].tolist(), columns)


def bandwidth_by_size(focus: Focus) -> Figure | None:
    rows = focus.data.derived(collectives)
    rows = rows[(rows["run"] == focus.row["run"]) & (rows["busbw_gb_s"] > 0)]
    series = [
        Series(str(op), own["bytes"].to_numpy(float), own["busbw_gb_s"].to_numpy()) for op, own in rows.groupby("op")
    ]
    marks = [Mark(focus.row["bytes"], "this row")] if focus.row["bytes"] else []
    return LineChart("bus bandwidth, GB/s", series, "bytes", log_x=True, joined=False, marks=marks) if series else None


def timeline(focus: Focus) -> Figure | None:
    track, step = focus.row["track"], focus.row["step"]
    work = events(focus.data)
    first, last = work["track"].searchsorted([track, track + 1])
    work = work.iloc[first:last]
    work = work[(work["step"].isna() if step is None else work["step"].isin([step])) & work["start_ns"].notna()]
    if work.empty:
        return None
    origin = tracks(focus.data)["origin_ns"][track]
    lanes = [
        Lane(
            f"stream {stream}",
            (own["start_ns"].to_numpy() + origin) / NS_PER_MS,
            (own["end_ns"].to_numpy() + origin) / NS_PER_MS,
            own["category"].to_numpy(),
        )
        for stream, own in work.groupby("stream", dropna=False)
    ]
    return Timeline(f"{focus.data.derived(_labels)[track]}{'' if step is None else f' · step {step}'}", lanes, CLASSES)


def _short(row: Row) -> str:
    return short_names([row["name"]])[row["name"]]
