"""The charts of the scale views."""

import numpy as np

from parsers.core.model.figures import Array, Figure, Heatmap, Histogram, LineChart, Mark, Series
from parsers.core.model.views import Focus
from parsers.scales import options
from parsers.scales.rows import layer_groups, steps, values_of


def _of_layer(focus: Focus, column: str) -> Array:
    return values_of(focus.data, column)[focus.data.derived(layer_groups).members(focus.row["group"])]


def layer_histogram(focus: Focus) -> Figure:
    column = "amax" if focus.column.name.startswith("amax") else "scale"
    return Histogram(f"{focus.row['layer']} · {column}", _of_layer(focus, column))


def calibrated_histogram(focus: Focus) -> Figure:
    chosen = focus.row["input_scale"]
    marks = [] if chosen is None else [Mark(chosen, f"input_scale, clips {focus.row['clip_frac']:.2%}")]
    return Histogram(f"{focus.row['layer']} · scale", _of_layer(focus, "scale"), marks=marks)


def scale_over_time(focus: Focus) -> Figure:
    scales = _of_layer(focus, "scale")
    return LineChart(f"{focus.row['layer']} · scale", [Series("scale", np.arange(len(scales)), scales)], "call")


def scale_by_step(focus: Focus) -> Figure:
    cells = focus.data.derived(steps)
    own = cells[cells["group"] == focus.row["group"]]
    series = Series("scale", own["step"].to_numpy(), own["scale"].to_numpy())
    return LineChart(f"{focus.row['layer']} · scale", [series], "step", marks=[Mark(focus.row["step"], "this row")])


def layer_step_heatmap(focus: Focus) -> Figure | None:
    """Each layer against its own mean: layers differ by orders of magnitude, which would hide the steps."""
    if not focus.data.option(options.STEPS):
        return None
    cells = focus.data.derived(steps)
    cells = cells[(cells["run"] == focus.row["run"]) & (cells["format"] == focus.row["format"])]
    if cells.empty:
        return None
    rows, names = cells["layer"].factorize()
    grid = np.full((len(names), cells["step"].max() + 1), np.nan)
    grid[rows, cells["step"]] = cells["scale"] / cells.groupby("group")["scale"].transform("mean")
    return Heatmap("scale ÷ the layer's mean · layer × step", grid, list(names), list(map(str, range(grid.shape[1]))))
