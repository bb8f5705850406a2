"""The table of analyze_input_scale_log.py: one row for each layer, whatever its formats and modes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.core.tables.table import Table, table_of
from parsers.core.words import listed
from parsers.scales.analysis.grouping import group_by
from parsers.scales.analysis.layers import summarise
from parsers.scales.kind import LAYERS
from parsers.scales.records import SCALES

# The script lacks these columns of scales.layers.
_LEFT_OUT = ("run", "format", "mode", "layer_type", "block")
_ADDED_AT_END = ("scale_cv", "non_finite")


def script_table(data: Data, format: str, mode: str) -> Table:
    """The statistics of each layer's records in one format and mode. `all` for either pools them."""
    logs = [result.source.name for result in data.results if SCALES.name in result.tables]
    if not logs:
        raise GpulensError("this report is of a scale log. For others: gpulens show scales.quantisers, or .statistics")
    if len(logs) > 1:
        raise GpulensError(f"this report is of one log, and there are {listed(logs)}. Name one")
    records = data.records(SCALES, "format", "mode", "layer")
    is_chosen = _in_format_and_mode(records, format, mode)
    groups = group_by(records.loc[is_chosen, ["layer"]])
    # The groups count positions among the chosen records, and `summarise` among all.
    groups = replace(groups, order=np.flatnonzero(is_chosen)[groups.order])
    frame = summarise(data, groups).assign(run="", format=format, mode=mode)

    table = table_of("scales", LAYERS, frame)
    in_script = [column for column in table.columns if column.name not in _LEFT_OUT + _ADDED_AT_END]
    added = [column for column in table.columns if column.name in _ADDED_AT_END]
    return replace(table, columns=(*in_script, *added))


def _in_format_and_mode(records: pd.DataFrame, format: str, mode: str) -> Array:
    """A mask of the records. Raises GpulensError if it would keep none."""
    is_chosen = np.ones(len(records), bool)
    if format != "all":
        is_chosen &= (records["format"] == format).to_numpy()
    if mode != "all":
        is_chosen &= (records["mode"] == mode).to_numpy()
    if not is_chosen.any():
        pairs = records[["format", "mode"]].drop_duplicates().to_numpy()
        present = listed(" ".join(pair) for pair in pairs)
        raise GpulensError(f"the log has no {format} {mode} records, only {present}. Set --format and --mode")
    return is_chosen
