"""The charts of the throughput views."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parsers.core.model.figures import Bars, Figure, Heatmap, LineChart, Mark, Series
from parsers.core.model.views import Focus, Row
from parsers.core.tables.sorting import as_floats
from parsers.throughput import layers
from parsers.throughput.collectives import nccl
from parsers.throughput.products import gemm

_MOST_CELLS = 1_000_000

Axis = tuple[str, ...]  # dimensions that a sweep moves together, such as m and n of a square product


def swept_axes(rows: pd.DataFrame, dimensions: Sequence[str]) -> list[Axis]:
    """The dimensions that vary, those with most values first."""
    sample = rows.iloc[:5000]
    counts = {name: rows[name].nunique() for name in dimensions}
    axes: list[list[str]] = []
    for name in sorted((name for name in dimensions if counts[name] > 1), key=lambda name: -counts[name]):
        # One that is decided by an earlier one is no axis of its own.
        leader = next((axis for axis in axes if sample.groupby(axis[0])[name].nunique().max() == 1), None)
        leader.append(name) if leader else axes.append([name])
    return [tuple(axis) for axis in axes]


def _through(rows: pd.DataFrame, row: Row, held: Sequence[Axis]) -> pd.DataFrame:
    """The rows that agree with the cursor's on the held axes."""
    for name in (axis[0] for axis in held):
        rows = rows[rows[name].isna() if row[name] is None else (rows[name] == row[name]).fillna(False)]
    return rows


def _title(value: str, row: Row, held: Sequence[Axis]) -> str:
    return " ".join([value, *(f"{axis[0]}={row[axis[0]]}" for axis in held)])


def _sweep(focus: Focus, rows: pd.DataFrame, dimensions: Sequence[str], value: str) -> Figure | None:
    axes = swept_axes(rows, dimensions)
    if not axes:
        return None
    axis = next((axis for axis in axes if focus.column.name in axis), axes[0])
    held = [other for other in axes if other != axis]
    line = _through(rows, focus.row, held)
    # Shapes drawn at random share no line, so show them all.
    joined = len(line) > 2
    line, held = (line.sort_values(axis[0]), held) if joined else (rows, [])
    series = Series(value, as_floats(line[axis[0]]), as_floats(line[value]))
    marks = [] if focus.row[axis[0]] is None else [Mark(focus.row[axis[0]], "this row")]
    doubling = len(line) > 4 and series.x.min() > 0 and np.median(series.x) < series.x.max() / 8
    return LineChart(_title(value, focus.row, held), [series], ", ".join(axis), bool(doubling), joined, marks)


def _sweep_map(focus: Focus, rows: pd.DataFrame, dimensions: Sequence[str], value: str) -> Figure | None:
    axes = swept_axes(rows, dimensions)
    if len(axes) < 2:
        return None
    across, down = axes[0][0], axes[1][0]
    plane = _through(rows, focus.row, axes[2:])
    if plane[across].nunique() * plane[down].nunique() > _MOST_CELLS:
        return None
    grid = plane.pivot_table(values=value, index=down, columns=across, aggfunc="max")
    title = f"{_title(value, focus.row, axes[2:])} · {down} × {across}"
    return Heatmap(title, grid.to_numpy(float), list(map(str, grid.index)), list(map(str, grid.columns)), "mean")


def _products(focus: Focus) -> tuple[pd.DataFrame, Sequence[str], str]:
    frame = focus.data.derived(gemm)
    return frame.loc[frame["sweep"] == focus.row["sweep"], [*"bmnk", "tflops"]], "bmnk", "tflops"


def _configurations(focus: Focus) -> tuple[pd.DataFrame, Sequence[str], str]:
    """The cursor's figure, or else the first that the log has."""
    frame = focus.data.derived(layers.transformer)
    frame = frame[frame["run"] == focus.row["run"]]
    known = [name for name in (focus.column.name, *layers.FIGURES) if name in layers.FIGURES and frame[name].count()]
    return frame, list(layers.KEYS), [*known, layers.FIGURES[0]][0]


def product_sweep(focus: Focus) -> Figure | None:
    return _sweep(focus, *_products(focus))


def product_map(focus: Focus) -> Figure | None:
    return _sweep_map(focus, *_products(focus))


def layer_sweep(focus: Focus) -> Figure | None:
    return _sweep(focus, *_configurations(focus))


def layer_map(focus: Focus) -> Figure | None:
    return _sweep_map(focus, *_configurations(focus))


def operator_sweep(focus: Focus) -> Figure | None:
    frame = focus.data.derived(layers.ops)
    rows = frame[(frame["run"] == focus.row["run"]) & (frame["op"] == focus.row["op"])]
    return _sweep(focus, rows, list(layers.KEYS), "time_s" if focus.row["tflops"] is None else "tflops")


def operator_shares(focus: Focus) -> Figure | None:
    frame = focus.data.derived(layers.ops)
    rows = frame[(frame["run"] == focus.row["run"]) & (frame["configuration_line"] == focus.row["configuration_line"])]
    if rows.empty:
        return None
    rows = rows.sort_values("time_frac", ascending=False)
    names = rows["op"].tolist()
    cursor = names.index(focus.row["op"]) if "op" in focus.row else None
    title = f"% of the layer's time · hidden_size={focus.row['hidden_size']}"
    return Bars(title, names, {"%": 100 * as_floats(rows["time_frac"])}, cursor)


def bandwidth_by_size(focus: Focus) -> Figure | None:
    """The cursor's test first, then the other runs of the same collective."""
    frame = focus.data.derived(nccl)
    same = frame["test"].isna() if focus.row["test"] is None else frame["test"] == focus.row["test"]
    series = {}
    for (run, line), rows in frame[same].groupby(["run", "test_line"]):
        placed = rows[rows["in_place"] == focus.row.get("in_place", rows["in_place"].min())]
        curve = placed.groupby("bytes")["busbw_gb_s"].max()
        nearness = (
            (run, line) != (focus.row["run"], focus.row["test_line"]),
            str(rows["ranks"].iloc[0]) != str(focus.row["ranks"]),
        )
        series[*nearness, run, line] = Series(str(run), curve.index.to_numpy(), curve.to_numpy())
    if not series:
        return None
    marks = [Mark(focus.row["bytes"], "this row")] if "bytes" in focus.row else []
    title = f"{focus.row['test'] or 'unnamed test'} · bus bandwidth, GB/s"
    return LineChart(title, [series[key] for key in sorted(series)], "bytes", log_x=True, marks=marks)
