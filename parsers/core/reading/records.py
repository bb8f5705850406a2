"""Record types, and the compact tables that hold records."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from parsers.core import limits
from parsers.core.errors import UnreadableError

NAME = pa.dictionary(pa.int32(), pa.string())  # text that repeats; a Categorical in pandas
LINE_NUMBER = pa.field("line", pa.int32(), nullable=False)


def required(type: pa.DataType) -> pa.Field:
    """An integer or boolean that is always known is a plain NumPy column in pandas, and not a nullable one."""
    return pa.field("", type, nullable=False)


class RecordType:
    """One table that readers fill and views use: `RecordType("calls", name=NAME, dur_ns=required(pa.int64()))`."""

    def __init__(self, name: str, /, **fields: pa.DataType | pa.Field) -> None:
        self.name = name
        self.schema = pa.schema(
            field.with_name(key) if isinstance(field, pa.Field) else pa.field(key, field)
            for key, field in fields.items()
        )

    def table(self, columns: Mapping[str, Any]) -> pa.Table:
        """From arrays, lists, and single values that hold for every row. A column left out is unknown."""
        if unknown := set(columns) - set(self.schema.names):
            raise KeyError(f"{self.name} has no field {sorted(unknown)}")
        length = next((len(values) for values in columns.values() if _is_column(values)), 1)
        arrays = [_array(columns.get(field.name), field.type, length) for field in self.schema]
        return pa.Table.from_arrays(arrays, schema=self.schema)


def _is_column(values: Any) -> bool:
    return isinstance(values, pa.Array | pa.ChunkedArray | np.ndarray | list | tuple)


def _array(values: Any, type: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, type)
    if not _is_column(values):
        return _array([values], type, 1).take(np.zeros(length, np.int8))
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, type.value_type if type == NAME else type)
    if type == NAME and not pa.types.is_dictionary(values.type):
        values = values.cast(pa.string()).dictionary_encode()
    return values.cast(type)


def joined(pieces: Sequence[pa.Array]) -> pa.Array:
    """One contiguous array, which pandas can use without a copy. Names get the narrowest codes that fit."""
    if not pa.types.is_dictionary(pieces[0].type):
        return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)
    distinct = pa.concat_arrays([piece.dictionary for piece in pieces]).dictionary_encode()
    if len(distinct.dictionary) > limits.DISTINCT_NAMES:
        raise UnreadableError(f"has more than the limit of {limits.DISTINCT_NAMES:,} distinct names")
    renumbered = distinct.indices.cast(pa.from_numpy_dtype(np.min_scalar_type(-len(distinct.dictionary) - 2)))
    starts = np.cumsum([0, *(len(piece.dictionary) for piece in pieces)])
    codes = [renumbered.slice(start).take(piece.indices) for start, piece in zip(starts, pieces, strict=False)]
    return pa.DictionaryArray.from_arrays(pa.concat_arrays(codes), distinct.dictionary, safe=False)


class Pile:
    """The records of one type from one file, as they come in."""

    def __init__(self) -> None:
        self._columns: dict[str, list[pa.Array]] = {}

    def add(self, table: pa.Table) -> None:
        for name, column in zip(table.column_names, table.columns, strict=True):
            self._columns.setdefault(name, []).extend(column.chunks or [pa.array([], column.type)])

    def table(self) -> pa.Table:
        # Column by column and in place, so that no more than one column exists twice.
        for pieces in self._columns.values():
            pieces[:] = [joined(pieces)]
        return pa.table({name: pieces[0] for name, pieces in self._columns.items()})

    def __deepcopy__(self, memo: object) -> "Pile":
        copy = Pile()
        copy._columns = {name: list(pieces) for name, pieces in self._columns.items()}
        return copy
