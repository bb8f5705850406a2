"""The files that a quantisation pipeline takes from the calibration."""

import json
import struct

import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.views import SpecialExport
from parsers.core.words import listed


def _safetensors(rows: pd.DataFrame) -> bytes:
    for column in ("run", "format"):
        if len(values := rows[column].unique()) > 1:
            raise GpulensError(
                f"a safetensors file holds one {column}, and these rows have {listed(values)}. "
                f"Filter by {column}={values[0]}"
            )
    unusable = rows[~(rows["input_scale"] > 0)]
    if len(unusable):
        raise GpulensError(f"{listed(unusable['layer'])}: no positive scale to store. Filter by input_scale>0")
    header = {
        f"{layer}.input_scale": {"dtype": "F32", "shape": [], "data_offsets": [4 * place, 4 * place + 4]}
        for place, layer in enumerate(rows["layer"])
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + rows["input_scale"].to_numpy("<f4").tobytes()


def _unstable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["unstable"].fillna(False)].drop_duplicates("layer")


def _layer_list(rows: pd.DataFrame) -> bytes:
    return "".join(f"{layer}\n" for layer in rows["layer"]).encode()


SAFETENSORS = SpecialExport("safetensors", ".safetensors", _safetensors)
UNSTABLE_LIST = SpecialExport("unstable", ".txt", _layer_list, _unstable)
