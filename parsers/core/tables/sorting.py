"""Ordering rows by value: stable, natural for text, and with empty cells last in both directions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.columns import Column
from parsers.core.model.figures import Array


def sort_order(values: "pd.Series[Any]", column: Column, descending: bool, top: int | None = None) -> Array:
    """The positions of the rows in sorted order, or of the first `top`."""
    keys = natural_ranks(values, column.order) if column.type.storage == "text" else as_floats(values)
    keys = -keys if descending else keys
    if top and top < len(keys):
        # Only rows up to the top-th value can be among the first, which spares sorting the rest.
        candidates = np.flatnonzero(~(keys > np.partition(keys, top - 1)[top - 1]))
        return candidates[np.argsort(keys[candidates], kind="stable")[:top]]
    return np.argsort(keys, kind="stable")


def as_floats(values: "pd.Series[Any]") -> Array:
    """A numeric or boolean column in NumPy, with NaN for empty cells."""
    return values.to_numpy(np.float64, na_value=np.nan)


def natural_ranks(values: "pd.Series[Any]", order: Sequence[str] = ()) -> Array:
    """Each text's place when `blocks.2` comes before `blocks.10`, or within `order`. NaN for empty cells."""
    codes, distinct = pd.factorize(values)
    texts = pa.array(pd.Series(distinct).astype("str"), pa.large_string())
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if order:
        ranks = pc.index_in(texts, pa.array(order)).to_numpy(zero_copy_only=False).astype(float)
    else:
        ranks = pc.rank(_natural_keys(texts), tiebreaker="dense").to_numpy().astype(float)
    ranks[pc.equal(texts, "").to_numpy(zero_copy_only=False)] = np.nan
    result: Array = np.append(ranks, np.nan)[codes]
    return result


def _natural_keys(texts: pa.Array) -> pa.Array:
    """Puts its length before each run of digits, after which plain byte order is the natural one."""
    if len(texts) == 0:
        return texts
    _, offset_buffer, text_buffer = pc.utf8_lower(texts).buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1)
    data = np.frombuffer(text_buffer, np.uint8, offsets[-1])
    digit = np.concatenate([[False], (data - ord("0")) < 10, [False]])
    breaks = digit[1:] != digit[:-1]
    breaks[offsets] = True
    starts = np.flatnonzero(breaks & digit[1:])
    lengths = np.flatnonzero(breaks & digit[:-1]) - starts
    keyed = np.insert(data, starts, np.minimum(lengths, 31).astype(np.uint8))
    moved = offsets + np.searchsorted(starts, offsets)
    return pa.Array.from_buffers(pa.large_binary(), len(texts), [None, pa.py_buffer(moved), pa.py_buffer(keyed)])
