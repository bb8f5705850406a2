"""Reads lines of named numbers column by column, where they are like a model line in all but their numbers.

Most lines of a long log are. A reader takes their stretches from here, and reads only the other lines one by one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers.lines import in_parallel

SHORTEST_STRETCH = 64  # lines; fewer are read as fast one by one
_LONGEST_MODEL = 4000
_DECIMAL = r"-?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,3})?"
_NAMED_NUMBER = re.compile(rf"(?P<before>[^:]*:(?: ')?) *{_DECIMAL}(?P<after>['}} ]*)", re.ASCII)


class Cells(NamedTuple):
    """Of the lines that have as many cells as the model."""

    positions: Array
    columns: list[pa.Array]


def cells_like(model: str, texts: pa.Array, separator: str) -> Cells:
    count = model.count(separator) + 1
    split = in_parallel(lambda some: pc.split_pattern(some, separator), texts)
    positions = np.flatnonzero(pc.list_value_length(split).to_numpy() == count)
    starts = split.offsets.to_numpy()[positions]
    return Cells(positions, [split.values.take(starts + column) for column in range(count)])


def are_named_numbers(cells: list[str]) -> bool:
    """Whether each is a name, a colon and a plain number, so that it can be a model."""
    return sum(map(len, cells)) <= _LONGEST_MODEL and all(map(_NAMED_NUMBER.fullmatch, cells))


def numbers_like(models: list[str], columns: list[pa.Array]) -> Array:
    """A column of numbers for each model cell. One that is not finite, or is under another name, is NaN."""
    found = filter(None, map(_NAMED_NUMBER.fullmatch, models))
    pairs = zip(found, columns, strict=True)
    return np.column_stack([numbers_between(model["before"], cells, model["after"]) for model, cells in pairs])


def numbers_between(before: str, texts: pa.Array, after: str) -> Array:
    """NaN for a text that is anything but those two with a finite number between."""
    fits = pc.and_(pc.starts_with(texts, before), pc.ends_with(texts, after))
    is_regular = pc.all(fits).as_py()
    fitting = texts if is_regular else pc.if_else(fits, texts, None)
    stop = -len(after.encode()) if after else np.iinfo(np.int32).max
    middle = pc.binary_slice(fitting.view(pa.binary()), len(before.encode()), stop).view(pa.string())
    middle = pc.ascii_trim(middle, " ")
    try:
        numbers = middle.cast(pa.float64())
    except pa.ArrowInvalid:  # checking each text takes longer than converting it, so that comes second
        numbers = pc.if_else(pc.match_substring_regex(middle, f"^{_DECIMAL}$"), middle, None).cast(pa.float64())
    values = numbers.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def stretches(is_alike: Array) -> Iterator[tuple[int, int]]:
    """The start and stop of each long one."""
    edges = np.flatnonzero(np.diff(is_alike, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    is_long = stops - starts >= SHORTEST_STRETCH
    return zip(starts[is_long].tolist(), stops[is_long].tolist(), strict=True)
