"""The rows of the scale views. Where a frame has `group`, that is its row's number in `layer_groups`."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.scales import options
from parsers.scales.analysis.grouping import describe, percentile_name, share_above
from parsers.scales.analysis.layers import UNSTABLE_CV, layer_groups, scale_in_each_step, summarise, values_of
from parsers.scales.records import SCALES


def records(data: Data) -> pd.DataFrame:
    return data.records(SCALES)


def layers(data: Data) -> pd.DataFrame:
    return summarise(data, data.derived(layer_groups))


def dynamic_layers(data: Data) -> pd.DataFrame:
    frame = data.derived(layers)
    return frame[frame["mode"] == "dynamic"]


def steps(data: Data) -> pd.DataFrame:
    if not data.option(options.STEPS):
        return pd.DataFrame(columns=["run", "format", "layer", "step", "count", "scale", "group"])
    keys = dynamic_layers(data)[["run", "format", "layer", "group"]]
    return keys.merge(scale_in_each_step(data, data.derived(layer_groups)), on="group")


def calibration(data: Data) -> pd.DataFrame:
    groups = data.derived(layer_groups)
    scales = values_of(data, "scale")
    percentile = data.option(options.PERCENTILE)
    at_percentile = describe(scales, groups, [percentile])[percentile_name(percentile)]
    input_scale = at_percentile * data.option(options.MARGIN)
    clip_frac = share_above(scales, groups, input_scale.to_numpy()).where(input_scale.notna())

    frame = dynamic_layers(data)[["run", "format", "layer", "count", "scale_cv", "group"]]
    # The nullable types leave `unstable` unknown where the CV is.
    unstable = (frame["scale_cv"].astype("Float64") >= UNSTABLE_CV).astype("boolean")
    return frame.assign(
        input_scale=input_scale.loc[frame.index], clip_frac=clip_frac.loc[frame.index], unstable=unstable
    )


def layer_types(data: Data) -> pd.DataFrame:
    return _pooled_by(data, "layer_type")


def blocks(data: Data) -> pd.DataFrame:
    return _pooled_by(data, "block")


def _pooled_by(data: Data, column: str) -> pd.DataFrame:
    frame = dynamic_layers(data)
    frame = frame.assign(unstable=frame["scale_cv"] >= UNSTABLE_CV)
    pooled = frame.groupby(["run", "format", column], sort=False, dropna=False).agg(
        layers=("layer", "size"),
        unstable_layers=("unstable", "sum"),
        mean_scale_cv=("scale_cv", "mean"),
        max_scale_cv=("scale_cv", "max"),
        amax_max=("amax_max", "max"),
    )
    return pooled.reset_index()
