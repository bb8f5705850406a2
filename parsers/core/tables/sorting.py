"""Ordering rows by value: stable, natural for text, and with empty cells last in both directions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.columns import Column
from parsers.core.model.figures import Array
from parsers.core.natural_order import natural_keys


def sort_order(values: "pd.Series[Any]", column: Column, descending: bool, top: int | None = None) -> Array:
    """The positions of the rows in sorted order, or of the first `top`."""
    keys = natural_ranks(values, column.order) if column.type.storage == "text" else as_floats(values)
    if descending:
        keys = -keys
    if top and top < len(keys):
        # Only rows up to the top-th value can be among the first, which spares sorting the rest.
        last_key = np.partition(keys, top - 1)[top - 1]
        candidates = np.flatnonzero(~(keys > last_key))  # `<=` would lose the empty cells
        return candidates[np.argsort(keys[candidates], kind="stable")[:top]]
    return np.argsort(keys, kind="stable")


def as_floats(values: "pd.Series[Any]") -> Array:
    """A numeric or boolean column in NumPy, with NaN for empty cells."""
    return values.to_numpy(np.float64, na_value=np.nan)


def natural_ranks(values: "pd.Series[Any]", order: Sequence[str] = ()) -> Array:
    """Each text's place when `blocks.2` comes before `blocks.10`, or within `order`. NaN for empty cells."""
    codes, distinct = pd.factorize(values)
    texts = pa.array(pd.Series(distinct).astype("str"), pa.large_string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if order:
        ranks = pc.index_in(texts, pa.array(order)).to_numpy(zero_copy_only=False).astype(float)
    else:
        ranks = pc.rank(_sort_keys(texts), tiebreaker="dense").to_numpy().astype(float)
    ranks[pc.equal(texts, "").to_numpy(zero_copy_only=False)] = np.nan
    result: Array = np.append(ranks, np.nan)[codes]  # the code of an empty cell is -1
    return result


def _sort_keys(texts: pa.Array) -> pa.Array:
    """Keys whose byte order is the texts' natural order, in any case."""
    if len(texts) == 0:
        return texts
    lowered = pc.utf8_lower(texts).cast(pa.large_binary())
    _, offset_buffer, text_buffer = lowered.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1)
    data = np.frombuffer(text_buffer, np.uint8, offsets[-1])
    key_data, key_offsets = natural_keys(data, offsets)
    keys = pa.Array.from_buffers(lowered.type, len(texts), [None, pa.py_buffer(key_offsets), pa.py_buffer(key_data)])
    # The text itself settles ties, such as `0.05` and `0.5`.
    return pc.binary_join_element_wise(keys, lowered, pa.scalar(b"\0", lowered.type))
