"""The rows of the tensor views."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array
from parsers.core.model.views import Row
from parsers.core.sources.random_access import RandomAccessFile
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.tensors import options
from parsers.tensors.analysis.channels import channels_of
from parsers.tensors.analysis.dtypes import FLOATS
from parsers.tensors.analysis.formats import FORMATS, QuantisationFormat, block_within
from parsers.tensors.analysis.matrix import Matrix
from parsers.tensors.analysis.rereading import from_values, tensor_of
from parsers.tensors.analysis.what_if import losses
from parsers.tensors.options import Block, block_text
from parsers.tensors.records import ERRORS, TENSORS, dumps

IDENTITY = ("run", "file", "name", "layer", "aw", "fb")

_FORMAT_COLUMNS = ("format", "block", "scales", "bits_per_value", "sqnr_db", "underflow_frac", "cheapest")
_CHANNEL_COLUMNS = ("channel", "absmax", "vs_median", "rms", "non_finite")
_PASSES_OF_A_BLOCK_SHAPE = 2


def stats(data: Data) -> pd.DataFrame:
    return data.records(TENSORS)


def error(data: Data) -> pd.DataFrame:
    return data.records(ERRORS)


def record_of(data: Data, file: str, name: str) -> Row | None:
    position = data.derived(_positions).get((file, name))
    return None if position is None else next(rows_in(data.derived(stats).iloc[position : position + 1]))


def _positions(data: Data) -> dict[tuple[str, str], int]:
    frame = data.derived(stats)
    return {key: position for position, key in enumerate(zip(frame["file"], frame["name"], strict=True))}


def _measured(data: Data, narrowing: dict[str, str]) -> pd.DataFrame:
    """The tensors with statistics that a filter could let through; it falls back to any letter case."""
    frame = data.derived(stats)
    wanted = frame["nan"].notna()
    for column, text in narrowing.items():
        wanted &= frame[column].astype("str").fillna("").str.lower() == text.lower()
    return frame[wanted]


def formats(data: Data, **narrowing: str) -> pd.DataFrame:
    frame = _measured(data, narrowing)
    quantised_already = frame["layer"].notna() & frame["name"].isin([dumps.RESTORED, dumps.CODES])
    tensors = list(rows_in(frame[frame["dtype"].isin(FLOATS) & frame["absmax"].notna() & ~quantised_already]))
    tried = from_values(data, tensors, "Trying formats", _try_formats, data.option(options.BLOCK))
    target = data.option(options.TARGET_SQNR)
    rows = []
    for tensor, candidates in zip(tensors, tried, strict=True):
        enough = [row for row in candidates if row["sqnr_db"] is not None and row["sqnr_db"] >= target]
        cheapest = min(enough, key=lambda row: (row["bits_per_value"], -row["sqnr_db"]), default=None)
        identity = {column: tensor[column] for column in IDENTITY}
        rows += [identity | row | {"cheapest": row is cheapest} for row in candidates]
    return pd.DataFrame(rows, columns=[*IDENTITY, *_FORMAT_COLUMNS])


def _try_formats(file: RandomAccessFile, record: Row, chosen: Block) -> list[dict[str, Any]]:
    """From the fewest bits to the most."""
    sharing: dict[Block, list[QuantisationFormat]] = defaultdict(list)
    for format in FORMATS.values():
        sharing[format.block or chosen].append(format)
    matrix = Matrix(file, tensor_of(record), passes=_PASSES_OF_A_BLOCK_SHAPE * len(sharing))
    rows: list[dict[str, Any]] = [
        {
            "format": format.name,
            "block": block_text(block_within(matrix.shape, block)),
            "scales": format.scale_count(matrix.shape, block),
            "bits_per_value": format.bits_per_value(matrix.shape, block),
            "sqnr_db": loss.sqnr_db,
            "underflow_frac": loss.underflow_frac,
        }
        for block, group in sharing.items()
        for format, loss in zip(group, losses(matrix, group, block, record["absmax"]), strict=True)
    ]
    return sorted(rows, key=lambda row: row["bits_per_value"])


def channels(data: Data, **narrowing: str) -> pd.DataFrame:
    frame = _measured(data, narrowing)
    found = from_values(data, list(rows_in(frame)), "Reading channels", _channels)
    tensor = np.repeat(np.arange(len(found)), [len(own["channel"]) if own else 0 for own in found])
    rows = frame[list(IDENTITY)].astype({"name": "category"}).take(tensor).reset_index(drop=True)
    for column in _CHANNEL_COLUMNS:
        rows[column] = np.concatenate([own[column] for own in found if own] or [np.zeros(0, np.int64)])
    return rows


def channels_of_tensor(data: Data, record: Row) -> dict[str, Array] | None:
    return from_values(data, [record], "Reading channels", _channels)[0]


def _channels(file: RandomAccessFile, record: Row) -> dict[str, Array] | None:
    return channels_of(Matrix(file, tensor_of(record), passes=1))
