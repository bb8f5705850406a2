"""The input scales of the checkpoint that lies nearest to a scale log."""

from collections import defaultdict
from collections.abc import Iterator
from math import nan
from pathlib import PurePath

import pandas as pd

from parsers.core.model.views import Row
from parsers.core.tables.data import Data, folder_of
from parsers.core.tables.table import rows_in
from parsers.scales.records import INPUT, QUANTISERS, divisor_of

_MOST_WRAPPERS = 2  # parts such as `model.` or `transformer.` that only one of the two names begins with


def shipped_scales(data: Data, layers: pd.DataFrame) -> pd.DataFrame:
    """For each row of `run`, `format` and `layer`: the `checkpoint`, its `scale`, and the `amax` where that clips."""
    quantisers = data.records(QUANTISERS)
    by_name: dict[str, list[Row]] = defaultdict(list)
    for shipped in rows_in(quantisers[(quantisers["role"] == INPUT) & (quantisers["scale"] > 0)]):
        for name in _spellings(shipped["layer"]):
            by_name[name].append(shipped)
    has_one_format = layers.groupby("run")["format"].nunique() == 1
    rows = []
    for layer in rows_in(layers[["run", "format", "layer"]]):
        divisor = divisor_of(layer["format"])
        candidates = next(filter(None, map(by_name.get, _spellings(layer["layer"]))), [])
        fitting = [
            each
            for each in candidates
            if (divisor_of(each["format"]) == divisor if each["format"] else has_one_format[layer["run"]])
        ]
        nearest = _nearest(fitting, layer["run"]) if divisor else None
        rows.append((nearest["file"], nearest["scale"], nearest["scale"] * divisor) if nearest else (None, nan, nan))
    frame = pd.DataFrame(rows or None, layers.index, ["checkpoint", "scale", "amax"])
    return frame.astype({"scale": float, "amax": float})


def _spellings(layer: str) -> Iterator[str]:
    """Its name, and then that without its wrappers."""
    parts = layer.split(".")
    yield layer
    for start in range(1, min(_MOST_WRAPPERS, len(parts) - 2) + 1):
        if parts[start].isdecimal() or parts[start - 1].isdecimal():
            return
        yield ".".join(parts[start:])


def _nearest(candidates: list[Row], log: str) -> Row | None:
    """None if two are equally near, and differ."""

    def nearness(shipped: Row) -> tuple[int, int]:
        logs, own = (PurePath(folder_of(file)).parts for file in (log, shipped["file"]))
        shared = max(depth for depth in range(len(own) + 1) if logs[:depth] == own[:depth])
        return shared, -len(own)

    best = max(map(nearness, candidates), default=None)
    nearest = [each for each in candidates if nearness(each) == best]
    return nearest[0] if len({each["scale"] for each in nearest}) == 1 else None
