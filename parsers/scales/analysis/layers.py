"""The statistics of each layer's records. Where a frame has `group`, that is the number of its group of records."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.core.tables.sorting import natural_ranks
from parsers.scales import options
from parsers.scales.analysis.grouping import Groups, describe, group_by, groups_of_sorted, percentile_name
from parsers.scales.analysis.rounding import precise_scales
from parsers.scales.records import SCALES

UNSTABLE_CV = 0.4  # standard deviation ÷ mean of the scale, from which no static scale fits

# A number that ends a name (`ffn.0`) tells layers apart; one in the middle counts blocks or experts.
_INNER_NUMBER = r"(^|\.)\d+\."
_UP_TO_FIRST_INNER_NUMBER = r"^((?:.*?\.)??\d+)\."


def values_of(data: Data, column: str) -> Array:
    if column == "scale":
        return data.derived(precise_scales)
    return data.records(SCALES, column)[column].to_numpy()


def layer_groups(data: Data) -> Groups:
    return group_by(data.records(SCALES, "run", "format", "mode", "layer"))


def values_of_group(data: Data, column: str, group: int) -> Array:
    """A column's values in one of `layer_groups`, in the log's order."""
    return values_of(data, column)[data.derived(layer_groups).members(group)]


def summarise(data: Data, groups: Groups) -> pd.DataFrame:
    """A row of statistics for each group, in the natural order of the layers' names."""
    percentiles = data.option(options.PERCENTILES)
    columns = [values_of(data, "scale"), values_of(data, "amax")]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        scale, amax = threads.map(lambda values: describe(values, groups, percentiles), columns)

    frame = groups.keys.assign(count=groups.sizes, group=np.arange(len(scale)))
    positive_mean = scale["mean"].where(scale["mean"] > 0)
    frame["scale_cv"] = scale["std"] / positive_mean
    frame["non_finite"] = groups.sizes - scale["finite"]
    frame = frame.join(scale.drop(columns="finite").add_prefix("scale_"))
    frame = frame.join(amax.drop(columns="finite").add_prefix("amax_"))
    if data.option(options.STEPS):
        frame = frame.join(_over_steps(data, groups))

    names = frame["layer"].astype("str")
    frame["layer_type"] = names.str.replace(_INNER_NUMBER, r"\1*.", regex=True)
    frame["block"] = names.str.extract(_UP_TO_FIRST_INNER_NUMBER, expand=False)
    return frame.take(np.argsort(natural_ranks(names), kind="stable"))


def scale_in_each_step(data: Data, groups: Groups) -> pd.DataFrame:
    """A row for each group and denoising step, with --step-percentile of its scales."""
    steps = data.option(options.STEPS) or 1
    passes = data.option(options.CFG_PASSES)
    percentile = data.option(options.STEP_PERCENTILE)

    # These have an element for each record, in the order of `groups.order`.
    group = np.repeat(np.arange(len(groups.sizes)), groups.sizes)
    step = _call_numbers(group, groups) // passes % steps
    codes = group * steps + step

    order = np.argsort(codes, kind="stable")
    keys = pd.DataFrame({"group": group, "step": step}, copy=False)
    by_step = groups_of_sorted(keys, order, codes[order])
    scales = values_of(data, "scale")[groups.order]
    described = describe(scales, by_step, [percentile])
    return by_step.keys.assign(count=by_step.sizes, scale=described[percentile_name(percentile)])


def _call_numbers(group_of_record: Array, groups: Groups) -> Array:
    """Each record's position within its own group."""
    numbers: Array = np.arange(len(group_of_record)) - groups.bounds[group_of_record]
    return numbers


def _over_steps(data: Data, groups: Groups) -> pd.DataFrame:
    """For each group, columns such as `scale_step_p99_9_mean`."""
    scales = scale_in_each_step(data, groups).groupby("group")["scale"]
    columns = scales.agg(["mean", "min", "max", "count"]).rename(columns={"count": "steps"})
    percentile = percentile_name(data.option(options.STEP_PERCENTILE))
    return columns.add_prefix(f"scale_step_{percentile}_")
