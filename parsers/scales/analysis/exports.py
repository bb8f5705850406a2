"""The files that a quantisation pipeline takes from the calibration."""

import json
import struct

import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.views import SpecialExport
from parsers.core.words import listed

_FLOAT32_BYTES = 4
_HEADER_ALIGNMENT = 8  # safetensors pads its header with spaces


def _safetensors(rows: pd.DataFrame) -> bytes:
    """A float32 scalar named `<layer>.input_scale` for each row."""
    _check_storable(rows)
    header = {}
    for position, layer in enumerate(rows["layer"]):
        start = position * _FLOAT32_BYTES
        header[f"{layer}.input_scale"] = {"dtype": "F32", "shape": [], "data_offsets": [start, start + _FLOAT32_BYTES]}
    text = json.dumps(header, separators=(",", ":")).encode()
    padding = -len(text) % _HEADER_ALIGNMENT
    text += b" " * padding
    values = rows["input_scale"].to_numpy("<f4").tobytes()
    return struct.pack("<Q", len(text)) + text + values


def _check_storable(rows: pd.DataFrame) -> None:
    for column in ("run", "format"):
        values = rows[column].unique()
        if len(values) > 1:
            raise GpulensError(
                f"a safetensors file holds one {column}, and these rows have {listed(values)}. "
                f"Filter by {column}={values[0]}"
            )
    has_positive_scale = rows["input_scale"] > 0
    unusable = rows[~has_positive_scale]
    if len(unusable):
        raise GpulensError(f"{listed(unusable['layer'])}: no positive scale to store. Filter by input_scale>0")


def _unstable_layers(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["unstable"].fillna(False)].drop_duplicates("layer")


def _layer_list(rows: pd.DataFrame) -> bytes:
    return "".join(f"{layer}\n" for layer in rows["layer"]).encode()


SAFETENSORS = SpecialExport("safetensors", ".safetensors", encode=_safetensors)
UNSTABLE_LIST = SpecialExport("unstable", ".txt", encode=_layer_list, select=_unstable_layers)
