"""The rows of the scale views. Where a frame has `group`, that is its row's place in `layer_groups`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.core.tables.sorting import natural_ranks
from parsers.scales import options
from parsers.scales.analysis.grouping import Groups, count_where, describe, group_by, groups_of_sorted, percentile_name
from parsers.scales.records import SCALES

UNSTABLE_CV = 0.4


def values_of(data: Data, column: str) -> Array:
    return data.records(SCALES, column)[column].to_numpy()


def layer_groups(data: Data) -> Groups:
    return group_by(data.records(SCALES, "run", "format", "mode", "layer"))


def records(data: Data) -> pd.DataFrame:
    return data.records(SCALES)


def layers(data: Data) -> pd.DataFrame:
    return summarise(data, data.derived(layer_groups))


def summarise(data: Data, groups: Groups) -> pd.DataFrame:
    percentiles = data.option(options.PERCENTILES)
    columns = [values_of(data, "scale"), values_of(data, "amax")]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        scale, amax = threads.map(lambda values: describe(values, groups, percentiles), columns)
    frame = groups.keys.assign(count=groups.sizes, group=np.arange(len(scale)))
    frame["scale_cv"] = scale["std"] / scale["mean"].where(scale["mean"] > 0)
    frame["non_finite"] = groups.sizes - scale.pop("finite")
    frame = frame.join(scale.add_prefix("scale_")).join(amax.drop(columns="finite").add_prefix("amax_"))
    if data.option(options.STEPS):
        name = f"scale_step_{percentile_name(data.option(options.STEP_PERCENTILE))}_"
        over_steps = _by_step(data, groups).groupby("group")["scale"].agg(["mean", "min", "max", "count"])
        frame = frame.join(over_steps.rename(columns={"count": "steps"}).add_prefix(name))
    layer = frame["layer"].astype("str")
    # A number that ends a name (`ffn.0`) tells layers apart; one in the middle counts blocks or experts.
    frame["layer_type"] = layer.str.replace(r"(^|\.)\d+\.", r"\1*.", regex=True)
    frame["block"] = layer.str.extract(r"^((?:.*?\.)??\d+)\.", expand=False)
    return frame.take(np.argsort(natural_ranks(layer), kind="stable"))


def _by_step(data: Data, groups: Groups) -> pd.DataFrame:
    steps, passes = data.option(options.STEPS) or 1, data.option(options.CFG_PASSES)
    percentile = data.option(options.STEP_PERCENTILE)
    group = np.repeat(np.arange(len(groups.sizes)), groups.sizes)
    step = (np.arange(len(group)) - groups.bounds[group]) // passes % steps
    codes = group * steps + step
    order = np.argsort(codes, kind="stable")
    cells = groups_of_sorted(pd.DataFrame({"group": group, "step": step}, copy=False), order, codes[order])
    scales = describe(values_of(data, "scale")[groups.order], cells, [percentile])
    return cells.keys.assign(count=cells.sizes, scale=scales[percentile_name(percentile)])


def dynamic_layers(data: Data) -> pd.DataFrame:
    frame = data.derived(layers)
    return frame[frame["mode"] == "dynamic"]


def steps(data: Data) -> pd.DataFrame:
    if not data.option(options.STEPS):
        return pd.DataFrame(columns=["run", "format", "layer", "step", "count", "scale", "group"])
    keys = dynamic_layers(data)[["run", "format", "layer", "group"]]
    return keys.merge(_by_step(data, data.derived(layer_groups)), on="group")


def calibration(data: Data) -> pd.DataFrame:
    groups, scales = data.derived(layer_groups), values_of(data, "scale")
    percentile = data.option(options.PERCENTILE)
    described = describe(scales, groups, [percentile])
    chosen = described[percentile_name(percentile)] * data.option(options.MARGIN)
    clipped = (share_above(scales, groups, chosen.to_numpy())).where(chosen.notna())
    frame = dynamic_layers(data)[["run", "format", "layer", "count", "scale_cv", "group"]]
    unstable = (frame["scale_cv"].astype("Float64") >= UNSTABLE_CV).astype("boolean")
    return frame.assign(input_scale=chosen.loc[frame.index], clip_frac=clipped.loc[frame.index], unstable=unstable)


def share_above(values: Array, groups: Groups, limits: Array) -> "pd.Series[float]":
    """For each group, the share of its values that exceed its own limit."""
    limit_of_record = np.empty(len(values))
    limit_of_record[groups.order] = np.repeat(limits, groups.sizes)
    return pd.Series(count_where(values > limit_of_record, groups) / groups.sizes)


def _pooled(data: Data, by: str) -> pd.DataFrame:
    frame = dynamic_layers(data)
    frame = frame.assign(unstable=frame["scale_cv"] >= UNSTABLE_CV)
    pooled = frame.groupby(["run", "format", by], sort=False, dropna=False).agg(
        layers=("layer", "size"),
        unstable_layers=("unstable", "sum"),
        mean_scale_cv=("scale_cv", "mean"),
        max_scale_cv=("scale_cv", "max"),
        amax_max=("amax_max", "max"),
    )
    return pooled.reset_index()


def layer_types(data: Data) -> pd.DataFrame:
    return _pooled(data, "layer_type")


def blocks(data: Data) -> pd.DataFrame:
    return _pooled(data, "block")
