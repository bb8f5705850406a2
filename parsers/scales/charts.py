"""The charts of the scale views."""

import numpy as np

from parsers.core.model.figures import Array, Figure, Heatmap, Histogram, LineChart, Mark, Series
from parsers.core.model.views import Focus
from parsers.core.natural_order import naturally_sorted
from parsers.scales import options
from parsers.scales.analysis.layers import values_of_group
from parsers.scales.records import STATISTICS
from parsers.scales.rows import statistics, steps


def layer_histogram(focus: Focus) -> Figure:
    """A histogram of the layer's scales or, with the cursor on an amax column, of those."""
    column = "amax" if focus.column.name.startswith("amax") else "scale"
    return Histogram(_title(focus, column), _layer_values(focus, column))


def calibrated_histogram(focus: Focus) -> Figure:
    marks = []
    if focus.row["input_scale"] is not None:
        marks.append(Mark(focus.row["input_scale"], f"input scale, clips {focus.row['clip_frac']:.2%}"))
    if focus.row["provided_scale"] is not None:
        label = f"provided, clips {focus.row['provided_clip_frac']:.2%}"
        marks.insert(0, Mark(focus.row["provided_scale"], label, "warning" if focus.row["overflows"] else "plain"))
    return Histogram(_title(focus, "scale"), _layer_values(focus, "scale"), marks=marks)


def scale_over_time(focus: Focus) -> Figure:
    scales = _layer_values(focus, "scale")
    series = Series("scale", np.arange(len(scales)), scales)
    limits = {name: focus.row.get(f"{name}_scale") for name in ("input", "provided")}
    thresholds = [Mark(scale, f"{name} scale") for name, scale in limits.items() if scale is not None]
    return LineChart(_title(focus, "scale"), [series], "call", thresholds=thresholds)


def scale_by_step(focus: Focus) -> Figure:
    all_steps = focus.data.derived(steps)
    of_layer = all_steps[all_steps["group"] == focus.row["group"]]
    series = Series("scale", of_layer["step"].to_numpy(), of_layer["scale"].to_numpy())
    return LineChart(_title(focus, "scale"), [series], "step", marks=[Mark(focus.row["step"], "this row", "cursor")])


def layer_step_heatmap(focus: Focus) -> Figure | None:
    """The scale of every layer at every step, in the cursor's run and format.

    Each layer is divided by its own mean: layers differ by orders of magnitude, which would hide the steps.
    """
    if not focus.data.option(options.STEPS):
        return None
    all_steps = focus.data.derived(steps)
    cells = all_steps[(all_steps["run"] == focus.row["run"]) & (all_steps["format"] == focus.row["format"])]
    if cells.empty:
        return None
    row_of_cell, layers = cells["layer"].factorize()
    step_count = cells["step"].max() + 1
    layer_mean = cells.groupby("group")["scale"].transform("mean")
    grid = np.full((len(layers), step_count), np.nan)
    grid[row_of_cell, cells["step"]] = cells["scale"] / layer_mean
    step_labels = [str(step) for step in range(step_count)]
    return Heatmap("scale ÷ the layer's mean · layer × step", grid, list(layers), step_labels)


def statistic_curve(focus: Focus) -> Figure:
    own = focus.data.records(STATISTICS, "iteration", "value").take(focus.rows["points"].iloc[focus.position])
    series = Series(focus.row["statistic"], own["iteration"].to_numpy(float), own["value"].to_numpy())
    return LineChart(f"{focus.row['tensor']} {focus.row['statistic']} · {focus.row['layer']}", [series], "iteration")


def layer_iteration_heatmap(focus: Focus) -> Figure:
    """The cursor's statistic of the cursor's tensor, in all layers."""
    alike = focus.data.derived(statistics)
    for column in ("run", "tensor", "statistic"):
        alike = alike[alike[column] == focus.row[column]]
    cells = focus.data.records(STATISTICS).take(np.concatenate(alike["points"].tolist()))
    if cells["iteration"].max() > 0:  # at 0 there is no scale yet, which would take up all the shades
        cells = cells[cells["iteration"] > 0]
    layers = naturally_sorted(alike["layer"])
    iterations, column_of_cell = np.unique(cells["iteration"].to_numpy(int), return_inverse=True)
    grid = np.full((len(layers), len(iterations)), np.nan)
    grid[cells["layer"].cat.set_categories(layers).cat.codes, column_of_cell] = cells["value"]
    title = f"{focus.row['tensor']} {focus.row['statistic']} · layer × iteration"
    return Heatmap(title, grid, _without_common_ends(layers), [str(iteration) for iteration in iterations])


def _without_common_ends(layers: list[str]) -> list[str]:
    """`layers.3` for `model.layers.3.mlp.fc1`, where all differ only in that number."""
    parts = [layer.split(".") for layer in layers]
    if len(parts) < 2:
        return layers
    while all(len(own) > 2 and own[-1] == parts[0][-1] for own in parts):
        parts = [own[:-1] for own in parts]
    while all(len(own) > 2 and own[:2] == parts[0][:2] for own in parts):
        parts = [own[1:] for own in parts]
    return [".".join(own) for own in parts]


def _title(focus: Focus, column: str) -> str:
    return f"{focus.row['layer']} · {column}"


def _layer_values(focus: Focus, column: str) -> Array:
    return values_of_group(focus.data, column, focus.row["group"])
