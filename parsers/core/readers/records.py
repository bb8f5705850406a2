"""Record types, and the compact tables that hold records."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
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
        if type == NAME:
            return pa.DictionaryArray.from_arrays(np.zeros(length, np.int32), [values], safe=False)
        return pa.repeat(pa.scalar(values, type), length)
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
    numbers = distinct.indices.cast(pa.from_numpy_dtype(np.min_scalar_type(-len(distinct.dictionary) - 2)))
    bounds = np.cumsum([0, *(len(piece.dictionary) for piece in pieces)])
    codes = [_renumbered(piece.indices, numbers[a:b]) for piece, (a, b) in zip(pieces, pairwise(bounds), strict=True)]
    return pa.DictionaryArray.from_arrays(pa.concat_arrays(codes), distinct.dictionary, safe=False)


def _renumbered(codes: pa.Array, numbers: pa.Array) -> pa.Array:
    """Most codes keep their number, and then need no looking up."""
    if not numbers.null_count and np.array_equal(numbers.to_numpy(), np.arange(len(numbers))):
        return codes.cast(numbers.type, safe=False)
    return numbers.take(codes)


class _Column:
    """Plain numbers go on one buffer, which grows in place: joining pieces would need the memory twice."""

    def __init__(self, type: pa.DataType, pieces: Sequence[pa.Array] = ()) -> None:
        self.type = type
        self._pieces = list(pieces)
        self._numbers = bytearray()

    def add(self, piece: pa.Array) -> None:
        if (pa.types.is_floating(piece.type) or pa.types.is_integer(piece.type)) and not piece.null_count:
            self._numbers += piece.to_numpy().data
        else:
            self._seal()
            self._pieces.append(joined([piece]))

    def array(self) -> pa.Array:
        self._seal()
        if len(self._pieces) != 1:
            self._pieces = [joined(self._pieces or [pa.array([], self.type)])]
        return self._pieces[0]

    def _seal(self) -> None:
        if self._numbers:
            length = len(self._numbers) // self.type.byte_width
            self._pieces.append(pa.Array.from_buffers(self.type, length, [None, pa.py_buffer(self._numbers)]))
            self._numbers = bytearray()

    def __deepcopy__(self, memo: object) -> "_Column":
        """Arrays never change, so copies share them."""
        return _Column(self.type, [self.array()])


class TableBuilder:
    """The records of one type from one file, as they come in."""

    def __init__(self) -> None:
        self._columns: dict[str, _Column] = {}

    def add(self, table: pa.Table) -> None:
        for name, values in zip(table.column_names, table.columns, strict=True):
            column = self._columns.setdefault(name, _Column(values.type))
            for piece in values.chunks:
                column.add(piece)

    def table(self) -> pa.Table:
        return pa.table({name: column.array() for name, column in self._columns.items()})
