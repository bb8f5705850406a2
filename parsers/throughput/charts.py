"""The charts of the throughput views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array, Bars, Figure, Heatmap, LineChart, Mark, Series
from parsers.core.model.views import Focus, Row
from parsers.core.quantities import SHARE, SIZE
from parsers.core.tables.sorting import as_floats, natural_ranks
from parsers.throughput.analysis import layers
from parsers.throughput.analysis.links import SLOW_SHARE
from parsers.throughput.analysis.sweeps import SweepAxis, slice_through, swept_axes
from parsers.throughput.rows import gemm, nccl, ops, tests, transformer

_MOST_CELLS = 1_000_000
_FEWEST_POINTS_ON_A_LINE = 3
_GOOD_MULTIPLE = 64
_MOST_GOOD_SIZES = 40

# A sweep gets a log axis if it has this many sizes, and the largest is more than so many times their median.
_FEWEST_POINTS_ON_A_LOG_AXIS = 5
_LOG_AXIS_SPREAD = 8


@dataclass(frozen=True)
class _Sweep:
    rows: pd.DataFrame
    dimensions: Sequence[str]  # the columns that may have been swept
    measure: str  # the column to draw


def product_sweep(focus: Focus) -> Figure | None:
    return _line_chart(focus, _sweep_of_products(focus))


def product_map(focus: Focus) -> Figure | None:
    return _heatmap(focus, _sweep_of_products(focus))


def layer_sweep(focus: Focus) -> Figure | None:
    return _line_chart(focus, _sweep_of_layers(focus))


def layer_map(focus: Focus) -> Figure | None:
    return _heatmap(focus, _sweep_of_layers(focus))


def operator_sweep(focus: Focus) -> Figure | None:
    frame = focus.data.derived(ops)
    rows = frame[(frame["run"] == focus.row["run"]) & (frame["op"] == focus.row["op"])]
    measure = "time_s" if focus.row["tflops"] is None else "tflops"
    return _line_chart(focus, _Sweep(rows, list(layers.KEYS), measure))


def operator_shares(focus: Focus) -> Figure | None:
    frame = focus.data.derived(ops)
    in_block = (frame["run"] == focus.row["run"]) & (frame["configuration_line"] == focus.row["configuration_line"])
    rows = frame[in_block].sort_values("time_frac", ascending=False)
    if rows.empty:
        return None
    names = rows["op"].tolist()
    cursor = names.index(focus.row["op"]) if "op" in focus.row else None
    title = f"share of the layer's time · hidden size {focus.row['hidden_size']}"
    return Bars(title, names, {"share": as_floats(rows["time_frac"])}, cursor, unit=SHARE)


def bandwidth_by_size(focus: Focus) -> Figure | None:
    """A curve for each test of the cursor's collective: its own first, then those with as many ranks, then the rest."""
    cursor = focus.row
    frame = focus.data.derived(nccl)
    same_collective = frame["test"].isna() if cursor["test"] is None else frame["test"] == cursor["test"]
    own, same_ranks, other_ranks = [], [], []
    for (run, line), rows in frame[same_collective].groupby(["run", "test_line"]):
        in_place = cursor.get("in_place", rows["in_place"].min())
        curve = rows[rows["in_place"] == in_place].groupby("bytes")["busbw_gb_s"].max()
        series = Series(str(run), curve.index.to_numpy(), curve.to_numpy(), focus.data.run_numbers.get(str(run)))
        if (run, line) == (cursor["run"], cursor["test_line"]):
            own.append(series)
        elif str(rows["ranks"].iloc[0]) == str(cursor["ranks"]):  # as text, since either may be missing
            same_ranks.append(series)
        else:
            other_ranks.append(series)
    curves = [*own, *same_ranks, *other_ranks]
    if not curves:
        return None
    marks = [Mark(cursor["bytes"], "this row", "cursor")] if "bytes" in cursor else []
    title = f"{cursor['test'] or 'unnamed test'} · bus bandwidth, GB/s"
    return LineChart(title, curves, "size", log_x=True, marks=marks, x_unit=SIZE)


def bandwidth_of_hosts(focus: Focus) -> Figure:
    rows = focus.rows
    flags = dict.fromkeys(np.flatnonzero(rows["blamed"]).tolist(), "blamed")
    shares = {"share": as_floats(rows["median_frac"])}
    title = "share of its peers' bandwidth · median"
    return Bars(title, rows["host"].tolist(), shares, focus.position, flags, SHARE, Mark(SLOW_SHARE, "slow", "warning"))


def bandwidth_of_pairs(focus: Focus) -> Figure | None:
    """A bad host shows as a cross, and a bad link as two cells."""
    frame = focus.data.derived(tests)
    pairs = frame[frame["nodes"].isin([2])]
    if pairs.empty:
        return None
    ends = pairs["hosts"].str.split(expand=True).to_numpy()
    names = pd.Series(np.unique(ends), dtype="str")
    if len(names) ** 2 > _MOST_CELLS:
        return None
    labels = pd.Index(names.iloc[np.argsort(natural_ranks(names))])
    one, other = (labels.get_indexer(pd.Index(end)) for end in ends.T)
    shares = 100 * as_floats(pairs["peers_frac"].mask(pairs["status"] == "failed", 0))
    grid = np.full((len(labels), len(labels)), np.nan)
    np.fmin.at(grid, (one, other), shares)
    title = "% of its peers' bandwidth · each pair's worst test, 0 if it failed"
    return Heatmap(title, np.fmin(grid, grid.T), row_labels=labels.tolist(), column_labels=labels.tolist(), pool="mean")


def _sweep_of_products(focus: Focus) -> _Sweep:
    frame = focus.data.derived(gemm)
    dimensions = ["b", "m", "n", "k"]
    rows = frame.loc[frame["sweep"] == focus.row["sweep"], [*dimensions, "tflops"]]
    return _Sweep(rows, dimensions, "tflops")


def _sweep_of_layers(focus: Focus) -> _Sweep:
    frame = focus.data.derived(transformer)
    rows = frame[frame["run"] == focus.row["run"]]
    return _Sweep(rows, list(layers.KEYS), _figure_to_draw(rows, focus.column.name))


def _figure_to_draw(rows: pd.DataFrame, cursor_column: str) -> str:
    """The cursor's figure, or else the first throughput that the log has: a duration only rises with the size."""
    logged = [name for name in layers.FIGURE_NAMES if rows[name].count()]
    if cursor_column in logged:
        return cursor_column
    throughputs = [name for name in logged if name.endswith("tflops")]
    return (throughputs or logged or layers.FIGURE_NAMES)[0]


def _line_chart(focus: Focus, sweep: _Sweep) -> Figure | None:
    """The line through the cursor's row, along the cursor's dimension or else the one with most values."""
    axes = swept_axes(sweep.rows, sweep.dimensions)
    if not axes:
        return None
    x_axis = next((axis for axis in axes if focus.column.name in axis.dimensions), axes[0])
    held = [axis for axis in axes if axis is not x_axis]
    points = slice_through(sweep.rows, focus.row, held)
    joined = len(points) >= _FEWEST_POINTS_ON_A_LINE
    if joined:
        points = points.sort_values(x_axis.leader)
    else:
        # Shapes drawn at random share no line, so show them all.
        points, held = sweep.rows, []

    series = Series(_words(sweep.measure), as_floats(points[x_axis.leader]), as_floats(points[sweep.measure]))
    own_size = focus.row[x_axis.leader]
    return LineChart(
        _title(sweep.measure, focus.row, held),
        [series],
        x_label=", ".join(map(_words, x_axis.dimensions)),
        log_x=_needs_log_axis(series.x),
        joined=joined,
        marks=[] if own_size is None else [Mark(own_size, "this row", "cursor")],
        unit="s" if sweep.measure.endswith("_s") else "",
        highlights=_good_sizes(points, x_axis, series),
    )


def _good_sizes(points: pd.DataFrame, axis: SweepAxis, series: Series) -> Series | None:
    """The sizes that fill the tensor cores' tiles, unless that is none of them or too many to tell apart."""
    sizes, what = series.x, "size"
    if "hidden_size" in axis.dimensions:
        sizes, what = as_floats(points["hidden_size"]) / as_floats(points["num_attention_heads"]), "head size"
    is_good = sizes % _GOOD_MULTIPLE == 0
    if not 0 < is_good.sum() <= min(_MOST_GOOD_SIZES, len(sizes) / 2):
        return None
    label = f"{what} is a multiple of {_GOOD_MULTIPLE}"
    return Series(label, series.x[is_good], series.y[is_good])


def _needs_log_axis(sizes: Array) -> bool:
    if len(sizes) < _FEWEST_POINTS_ON_A_LOG_AXIS:
        return False
    return bool(sizes.min() > 0 and np.median(sizes) < sizes.max() / _LOG_AXIS_SPREAD)


def _heatmap(focus: Focus, sweep: _Sweep) -> Figure | None:
    """The plane through the cursor's row, along the two dimensions with most values."""
    axes = swept_axes(sweep.rows, sweep.dimensions)
    if len(axes) < 2:
        return None
    across, down, held = axes[0].leader, axes[1].leader, axes[2:]
    plane = slice_through(sweep.rows, focus.row, held)
    if plane[across].nunique() * plane[down].nunique() > _MOST_CELLS:
        return None
    grid = plane.pivot_table(values=sweep.measure, index=down, columns=across, aggfunc="max")
    return Heatmap(
        f"{_title(sweep.measure, focus.row, held)} · {_words(down)} × {_words(across)}",
        grid.to_numpy(float),
        row_labels=[str(size) for size in grid.index],
        column_labels=[str(size) for size in grid.columns],
        pool="mean",
    )


def _title(measure: str, row: Row, held: Sequence[SweepAxis]) -> str:
    held_values = [f"{_words(axis.leader)}={row[axis.leader]}" for axis in held]
    return " ".join([_words(measure), *held_values])


def _words(name: str) -> str:
    return layers.LABELS.get(name) or name.removesuffix("_s").replace("_", " ").replace("tflops", "TFLOP/s")
