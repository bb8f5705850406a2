"""The rows of the scale views. Where a frame has `group`, that is its row's number in `layer_groups`."""

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data, folder_of
from parsers.core.tables.trends import trend_of
from parsers.scales import options
from parsers.scales.analysis.grouping import describe, percentile_name, share_above
from parsers.scales.analysis.layers import UNSTABLE_CV, layer_groups, scale_in_each_step, summarise, values_of
from parsers.scales.analysis.rounding import LAST_DECIMAL, is_rounded
from parsers.scales.analysis.shipped import shipped_scales
from parsers.scales.records import QUANTISERS, SCALES, STATISTICS

STATISTIC_KEYS = ["run", "layer", "tensor", "statistic"]
_LAYER_KEYS = ["run", "format", "layer"]
# Calibration clips a little by design, so a provided scale must be exceeded both often and by some margin.
_TOLERATED_CLIP_SHARE = 0.01
_TOLERATED_EXCESS = 1.05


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
    """Also has `scale_max`, and `overflows`: whether the provided scale clips more than a calibrated one would."""
    groups = data.derived(layer_groups)
    scales = values_of(data, "scale")
    percentile = data.option(options.PERCENTILE)
    at_percentile = describe(scales, groups, [percentile])[percentile_name(percentile)]
    input_scale = at_percentile.where(at_percentile > 0) * data.option(options.MARGIN)

    frame = dynamic_layers(data)[[*_LAYER_KEYS, "count", "scale_cv", "scale_max", "amax_max", "group"]]
    frame["input_scale"] = input_scale.loc[frame.index]
    frame["clip_frac"] = _clipped_share(data, input_scale).loc[frame.index]
    # The nullable types leave `unstable` unknown where the CV is.
    frame["unstable"] = (frame["scale_cv"].astype("Float64") >= UNSTABLE_CV).astype("boolean")

    provided = data.derived(layers).query("mode == 'provided'").set_index(_LAYER_KEYS)["scale_max"]
    frame = frame.join(provided.rename("provided_scale"), on=_LAYER_KEYS)
    # The true one may be up to half a decimal larger than the printed one.
    at_most = frame["provided_scale"] + is_rounded(frame["provided_scale"].to_numpy()) * LAST_DECIMAL / 2
    frame["provided_clip_frac"] = _clipped_share(data, at_most).loc[frame.index]
    clips_often = frame["provided_clip_frac"] > _TOLERATED_CLIP_SHARE
    clips_far = frame["scale_max"] > frame["provided_scale"] * _TOLERATED_EXCESS + LAST_DECIMAL
    frame["overflows"] = clips_often & clips_far
    frame = _with_shipped_scales(data, frame)
    frame["unsafe"] = frame["unstable"].fillna(False) | frame["overflows"] | frame["input_scale"].isna()
    return frame


def _with_shipped_scales(data: Data, frame: pd.DataFrame) -> pd.DataFrame:
    """A checkpoint's scales count where the log provides none. They are judged by amax, whatever the log's divisor."""
    shipped = shipped_scales(data, frame)[frame["provided_scale"].isna()].reindex(frame.index)
    clipped = _clipped_share(data, shipped["amax"], "amax").loc[frame.index]
    overflows = (clipped > _TOLERATED_CLIP_SHARE) & (frame["amax_max"] > shipped["amax"] * _TOLERATED_EXCESS)
    return frame.assign(
        checkpoint=shipped["checkpoint"],
        provided_scale=frame["provided_scale"].fillna(shipped["scale"]),
        provided_clip_frac=frame["provided_clip_frac"].fillna(clipped),
        overflows=frame["overflows"] | overflows,
    )


def _clipped_share(data: Data, limits: "pd.Series[float]", column: str = "scale") -> "pd.Series[float]":
    """By group, the share of its scales above its limit. It is unknown where the limit is."""
    groups = data.derived(layer_groups)
    limits = limits.reindex(range(len(groups.sizes)))
    if limits.isna().all():
        return limits
    return share_above(values_of(data, column), groups, limits.to_numpy()).where(limits.notna())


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


def quantisers(data: Data) -> pd.DataFrame:
    """Also has `model`: a summary's file, or the folder of a checkpoint's shards."""
    frame = data.records(QUANTISERS)
    files = frame["file"].astype("str")
    frame["model"] = files.where(frame["line"].notna(), files.map(folder_of))
    usable = frame["amax"].where(frame["enabled"] & (frame["amax"] > 0) & np.isfinite(frame["amax"]))
    frame["times_median"] = usable / usable.groupby([frame["model"], frame["role"]]).transform("median")
    return frame


def statistics(data: Data) -> pd.DataFrame:
    """Also has `points`: the positions of its records."""
    records = data.records(STATISTICS)
    values, lines = records["value"].to_numpy(), records["line"].to_numpy()
    rows = []
    positions = records.groupby(STATISTIC_KEYS, sort=False).indices
    for key, points in sorted(positions.items(), key=lambda item: item[1][0]):
        assert isinstance(key, tuple)
        own = values[points]
        top = int(own.argmax())  # or the first NaN
        rows.append((*key, len(own), own[0], own[-1], own[top], key[0], lines[points[top]], trend_of(own), points))
    columns = [*STATISTIC_KEYS, "count", "first", "last", "max", "file", "line", "trend", "points"]
    return pd.DataFrame(rows, columns=columns)
