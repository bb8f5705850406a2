"""How findings name tensors, and how many of them."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import Rows, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.table import rows_in
from parsers.core.words import counted

_MOST_NAMED = 10  # in each checkpoint: one fault soon spreads to every tensor


def first_of_each_checkpoint(tensors: pd.DataFrame) -> Iterator[tuple[Row, str]]:
    """The tensors to name, each with a sentence to append. That of the last counts those left unnamed."""
    for _, own in tensors.groupby("checkpoint"):
        *earlier, last = rows_in(own.head(_MOST_NAMED))
        for tensor in earlier:
            yield tensor, ""
        unnamed = len(own) - _MOST_NAMED
        yield last, f" The same goes for {counted(unnamed, 'more tensor')}." if unnamed > 0 else ""


def row_of(tensor: Row) -> Rows:
    return rows_of("tensors.stats", {"file": tensor["file"], "name": tensor["name"]}, run=tensor["run"])


def dump_name(row: Row) -> str:
    """`h.0.mlp (Activation, forward)`."""
    layer: str = row["layer"]
    labels = [label for label in (row["aw"], row["fb"]) if label]
    if not labels:
        return layer
    return f"{layer} ({', '.join(labels)})"
