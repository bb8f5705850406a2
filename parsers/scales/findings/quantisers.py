"""`outlier_layer` and `bad_scale`, from one amax for each quantiser."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.findings import Finding, SourceLine, rows_of
from parsers.core.tables.data import Data, folder_of
from parsers.core.tables.table import rows_in
from parsers.core.words import counted, listed
from parsers.scales.records import INPUT
from parsers.scales.rows import quantisers

OUTLIER_TIMES_MEDIAN = 20
_WARNING_TIMES_MEDIAN = 100
_MOST_OUTLIERS = 5  # of one model
# Such layers read one input if they are in one module and have the same amax.
_SHARES_ITS_INPUT = re.compile(r"\.(?:[qkv]_proj|gate_proj|up_proj|to_[qkv]|w[13qkv]|query|key|value)$")


def findings(data: Data) -> Iterator[Finding]:
    frame = data.derived(quantisers)
    summaries = frame[frame["line"].notna()]
    yield from _bad_amax(summaries)
    # A checkpoint repeats the summary in its folder.
    repeats = frame["line"].isna() & frame["model"].isin(set(map(folder_of, summaries["model"].unique())))
    for _, model in frame[~repeats & (frame["role"] == INPUT)].groupby("model", sort=False):
        yield from _outliers(model)


def _outliers(inputs: pd.DataFrame) -> Iterator[Finding]:
    far = inputs[inputs["times_median"] >= OUTLIER_TIMES_MEDIAN].sort_values("amax", ascending=False, kind="stable")
    module = far["layer"].astype("str").map(lambda layer: _SHARES_ITS_INPUT.sub("", layer))
    groups = [group for _, group in far.groupby([module, far["amax"]], sort=False)]
    for number, group in enumerate(groups[:_MOST_OUTLIERS], start=1):
        row, *others = rows_in(group)
        shared = f", which {listed(other['layer'].rpartition('.')[2] for other in others)} shares," if others else ""
        times = f"{row['times_median']:,.0f}×"
        message = (
            f"The input of {row['layer']}{shared} has an amax of {row['amax']:.4g}, {times} the median of "
            f"{counted(int(inputs['times_median'].count()), 'input')}. Its small values lose precision. "
            "That is no proof of harm, but if accuracy fell, leave this layer unquantised first."
        )
        if number == _MOST_OUTLIERS < len(groups):
            message += f" {len(groups) - number:,} more are not listed."
        evidence = rows_of("scales.quantisers", {"layer": row["layer"]}, run=row["run"], role=INPUT)
        title = f"{row['layer']}'s input is {times} the median"
        is_far = row["times_median"] >= _WARNING_TIMES_MEDIAN
        yield Finding(
            "warning" if is_far else "info", row["run"], "outlier_layer", row["layer"], message, evidence, title=title
        )


def _bad_amax(summaries: pd.DataFrame) -> Iterator[Finding]:
    """One finding for each summary. A checkpoint's bad scales are reported with its tensors."""
    is_usable = np.isfinite(summaries["amax"]) & (summaries["amax"] > 0)
    for _, bad in summaries[summaries["enabled"] & summaries["has_amax"] & ~is_usable].groupby("run", sort=False):
        row = next(rows_in(bad))
        title = f"{row['layer']}'s {row['role']} quantiser has an amax of {bad['amax'].iloc[0]:g}"
        more = f", and {len(bad) - 1:,} more have none that is usable" if len(bad) > 1 else ""
        message = f"{title}{more}. No scale follows from it: calibrate on data that reaches the layer, and is finite."
        evidence = SourceLine(row["file"], row["line"])
        yield Finding("warning", row["run"], "bad_scale", row["layer"], message, evidence, title=title)
