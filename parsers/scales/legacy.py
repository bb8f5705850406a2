"""The table of analyze_input_scale_log.py: one row for each layer, whatever its formats and modes."""

from dataclasses import replace

import numpy as np

from parsers.core.errors import GpulensError
from parsers.core.tables.data import Data
from parsers.core.tables.table import Table, table_of
from parsers.core.words import listed
from parsers.scales.analysis.grouping import group_by
from parsers.scales.kind import LAYERS
from parsers.scales.records import SCALES
from parsers.scales.rows import summarise

_NOT_IN_SCRIPT = ("run", "format", "mode", "layer_type", "block")


def script_table(data: Data, format: str, mode: str) -> Table:
    """`all` for the format or the mode pools them."""
    if len(data.results) > 1:
        raise GpulensError(f"this report is of one log, and there are {listed(data.runs)}. Name one")
    records = data.records(SCALES, "format", "mode", "layer")
    chosen = np.ones(len(records), bool)
    for column, value in (("format", format), ("mode", mode)):
        if value != "all":
            chosen &= (records[column] == value).to_numpy()
    if not chosen.any():
        present = listed(" ".join(pair) for pair in records[["format", "mode"]].drop_duplicates().to_numpy())
        raise GpulensError(f"the log has no {format} {mode} records, only {present}. Set --format and --mode")
    groups = group_by(records.loc[chosen, ["layer"]])
    frame = summarise(data, replace(groups, order=np.flatnonzero(chosen)[groups.order]))
    table = table_of("scales", LAYERS, frame.assign(run="", format=format, mode=mode))
    columns = [column for column in table.columns if column.name not in _NOT_IN_SCRIPT]
    # Columns that the script lacks come after its own.
    return replace(table, columns=tuple(sorted(columns, key=lambda column: column.name in ("scale_cv", "non_finite"))))
