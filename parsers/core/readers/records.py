"""Record types: the tables that a kind's readers fill and its views use."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

NAME = pa.dictionary(pa.int32(), pa.string())  # text that repeats; a Categorical in pandas
LINE_NUMBER = pa.field("line", pa.int32(), nullable=False)
_COMPACT = {b"compact": b""}


def required(type: pa.DataType) -> pa.Field:
    """Declares an integer or boolean that is always known. In pandas it is a plain column, and not a nullable one."""
    return pa.field("", type, nullable=False)


def compact(type: pa.DataType) -> pa.Field:
    """Declares an integer that a large file stores as narrowly as its values allow. `Data` gives it its type back.

    It is for a FileReader's records: the tables of several readers of one file are joined as they are.
    """
    return pa.field("", type, metadata=_COMPACT)


class RecordType:
    """A table's name and fields: `RecordType("calls", name=NAME, dur_ns=required(pa.int64()))`."""

    def __init__(self, name: str, /, **fields: pa.DataType | pa.Field) -> None:
        self.name = name
        self.schema = pa.schema(_named_field(key, field) for key, field in fields.items())
        self.compact_fields = [field.name for field in self.schema if field.metadata == _COMPACT]

    @cached_property
    def empty(self) -> pa.Table:
        return self.schema.empty_table()

    def table(self, columns: Mapping[str, Any]) -> pa.Table:
        """Makes records from arrays, lists, and single values for every row. A column left out is unknown."""
        if unknown := set(columns) - set(self.schema.names):
            raise KeyError(f"{self.name} has no field {sorted(unknown)}")
        lengths = [len(values) for values in columns.values() if _is_column(values)]
        length = lengths[0] if lengths else 1
        arrays = [_array(columns.get(field.name), field.type, length) for field in self.schema]
        return pa.Table.from_arrays(arrays, schema=self.schema)


def _named_field(name: str, field: pa.DataType | pa.Field) -> pa.Field:
    return field.with_name(name) if isinstance(field, pa.Field) else pa.field(name, field)


def _is_column(values: Any) -> bool:
    return isinstance(values, pa.Array | pa.ChunkedArray | np.ndarray | list | tuple)


def _array(values: Any, type: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, type)
    if not _is_column(values):
        return _repeated(values, type, length)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, type.value_type if type == NAME else type)
    if type == NAME and not pa.types.is_dictionary(values.type):
        values = _cast(values, pa.string()).dictionary_encode()
    return _cast(values, type)


def _cast(values: pa.Array, type: pa.DataType) -> pa.Array:
    """Even a needless cast takes longer than converting a small file's values."""
    return values if values.type == type else values.cast(type)


def _repeated(value: Any, type: pa.DataType, length: int) -> pa.Array:
    if type == NAME:
        return pa.DictionaryArray.from_arrays(np.zeros(length, np.int32), [value], safe=False)
    return pa.repeat(pa.scalar(value, type), length)
