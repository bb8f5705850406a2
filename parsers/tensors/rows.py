"""The rows of the tensor views. `stats` and `error` need only the records; the others read the values again."""

from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.model.views import Row
from parsers.core.sources.random_access import RandomAccessFile
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.tensors import options
from parsers.tensors.analysis.channels import channels_of
from parsers.tensors.analysis.checkpoints import absent_tensors, all_tensors
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.analysis.model import is_worth_quantising, totals_by_format
from parsers.tensors.analysis.rereading import compute_from_values, tensor_of
from parsers.tensors.analysis.what_if import try_all_formats
from parsers.tensors.records import ERRORS, dumps
from parsers.tensors.records.dtypes import FLOATS

# The columns that say which tensor a row is about. A filter on them spares reading the other tensors.
TENSOR_KEYS = ("run", "checkpoint", "file", "name", "layer", "aw", "fb")

_FORMAT_COLUMNS = ("format", "block", "scales", "bits_per_value", "sqnr_db", "underflow_frac", "cheapest")
_CHANNEL_COLUMNS = ("channel", "absmax", "vs_median", "rms", "non_finite")


def stats(data: Data) -> pd.DataFrame:
    return all_tensors(data)


def error(data: Data) -> pd.DataFrame:
    return data.records(ERRORS)


def formats(data: Data, **narrowing: str) -> pd.DataFrame:
    return _formats_of(data, _measured_tensors(data, narrowing))


def model(data: Data) -> pd.DataFrame:
    measured = _measured_tensors(data, {})
    tensors = measured[~_is_quantised_already(measured)].drop_duplicates(["file", "layout"])  # tied weights
    tried = _formats_of(data, tensors[is_worth_quantising(tensors)])
    target_db = data.option(options.TARGET_SQNR)
    totals = totals_by_format(tensors, tried, target_db)
    absent = totals["checkpoint"].map(absent_tensors(data))
    notes = absent[absent > 0].map(lambda count: f"lacks {counted(int(count), 'tensor')} of its index")
    return totals.assign(run=totals["checkpoint"], target_db=target_db, note=notes)


def _is_quantised_already(tensors: pd.DataFrame) -> "pd.Series[bool]":
    return tensors["layer"].notna() & tensors["name"].isin(dumps.QUANTISED_NAMES)


def _formats_of(data: Data, measured: pd.DataFrame) -> pd.DataFrame:
    is_float = measured["dtype"].isin(FLOATS)
    has_finite_value = measured["absmax"].notna()
    records = list(rows_in(measured[is_float & has_finite_value & ~_is_quantised_already(measured)]))

    tried = compute_from_values(data, records, "Trying formats", _try_formats, data.option(options.BLOCK))
    target_db = data.option(options.TARGET_SQNR)
    rows = []
    for record, candidates in zip(records, tried, strict=True):
        keys = {column: record[column] for column in TENSOR_KEYS}
        cheapest = _cheapest(candidates, target_db)
        rows += [keys | candidate | {"cheapest": candidate is cheapest} for candidate in candidates]
    return pd.DataFrame(rows, columns=[*TENSOR_KEYS, *_FORMAT_COLUMNS])


def channels(data: Data, **narrowing: str) -> pd.DataFrame:
    measured = _measured_tensors(data, narrowing)
    of_tensors = compute_from_values(data, list(rows_in(measured)), "Reading channels", _read_channels)
    channel_counts = [len(columns["channel"]) if columns else 0 for columns in of_tensors]
    tensor_of_row = np.repeat(np.arange(len(measured)), channel_counts)
    keys = measured[list(TENSOR_KEYS)].astype({"name": "category"})
    rows = keys.take(tensor_of_row).reset_index(drop=True)
    for name in _CHANNEL_COLUMNS:
        pieces = [columns[name] for columns in of_tensors if columns]
        rows[name] = np.concatenate(pieces) if pieces else np.zeros(0, np.int64)
    return rows


def channels_of_tensor(data: Data, record: Row) -> dict[str, Array] | None:
    (columns,) = compute_from_values(data, [record], "Reading channels", _read_channels)
    return columns


def record_of(data: Data, file: str, name: str) -> Row | None:
    position = data.derived(_positions).get((file, name))
    if position is None:
        return None
    return next(rows_in(data.derived(stats).iloc[position : position + 1]))


def _positions(data: Data) -> dict[tuple[str, str], int]:
    """Each tensor's row in `stats`, by its file and name."""
    tensors = data.derived(stats)
    keys = zip(tensors["file"], tensors["name"], strict=True)
    return {key: position for position, key in enumerate(keys)}


def _measured_tensors(data: Data, narrowing: dict[str, str]) -> pd.DataFrame:
    """The tensors that have statistics and could pass the filter, which may match in any letter case."""
    tensors = data.derived(stats)
    wanted = tensors["nan"].notna()
    for column, text in narrowing.items():
        wanted &= tensors[column].astype("str").fillna("").str.lower() == text.lower()
    return tensors[wanted]


def _cheapest(candidates: list[dict[str, Any]], target_db: float) -> dict[str, Any] | None:
    """The format with the fewest bits that reaches the target. A tie goes to the higher SQNR."""
    sufficient = [row for row in candidates if row["sqnr_db"] is not None and row["sqnr_db"] >= target_db]
    return min(sufficient, key=lambda row: (row["bits_per_value"], -row["sqnr_db"]), default=None)


def _try_formats(file: RandomAccessFile, record: Row, block: options.Block) -> list[dict[str, Any]]:
    return try_all_formats(file, tensor_of(record), record["absmax"], block)


def _read_channels(file: RandomAccessFile, record: Row) -> dict[str, Array] | None:
    return channels_of(Matrix(file, tensor_of(record), passes=1))
