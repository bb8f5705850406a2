"""Gathers records into compact Arrow tables, a chunk at a time."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core import limits
from parsers.core.errors import UnreadableError

_FEW_ROWS = 2000


class TableBuilder:
    """The records of one type from one file, as they come in."""

    def __init__(self) -> None:
        self._columns: dict[str, _ColumnBuilder] = {}
        self._only_table: pa.Table | None = None  # most files are small, and add just one

    def add(self, table: pa.Table) -> None:
        if self._only_table is not None:
            self._add_columns(self._only_table)
            self._only_table = None
        if not self._columns and _is_small_and_plain(table):
            self._only_table = table
        else:
            self._add_columns(table)

    def _add_columns(self, table: pa.Table) -> None:
        for name, values in zip(table.column_names, table.columns, strict=True):
            column = self._columns.setdefault(name, _ColumnBuilder(values.type))
            for piece in values.chunks:
                column.add(piece)

    def table(self) -> pa.Table:
        if self._only_table is not None:
            return self._only_table
        return pa.table({name: column.array() for name, column in self._columns.items()})

    def __deepcopy__(self, memo: dict[int, object]) -> "TableBuilder":
        copy = TableBuilder()
        copy._columns = deepcopy(self._columns, memo)
        copy._only_table = self._only_table  # tables never change
        return copy


def _is_small_and_plain(table: pa.Table) -> bool:
    """Whether building would gain nothing: each column is in one piece, and has each of its names once."""
    columns = table.columns
    if len(table) > _FEW_ROWS or any(column.num_chunks != 1 for column in columns):
        return False
    return all(_has_each_name_once(column.chunk(0)) for column in columns if pa.types.is_dictionary(column.type))


def _has_each_name_once(column: pa.DictionaryArray) -> bool:
    """False too if there are many, where nothing is gained by asking."""
    names = column.dictionary
    return len(names) <= _FEW_ROWS and not names.null_count and len(names.unique()) == len(names)


class _ColumnBuilder:
    """Appends plain numbers to one buffer, which grows in place: joining pieces would need the memory twice."""

    def __init__(self, type: pa.DataType, pieces: Sequence[pa.Array] = ()) -> None:
        self._type = type
        self._pieces = list(pieces)
        self._buffer = bytearray()

    def add(self, piece: pa.Array) -> None:
        is_numeric = pa.types.is_floating(piece.type) or pa.types.is_integer(piece.type)
        if is_numeric and not piece.null_count:
            self._buffer += piece.to_numpy().data
        else:
            self._close_buffer()
            self._pieces.append(joined([piece]))

    def array(self) -> pa.Array:
        self._close_buffer()
        if len(self._pieces) != 1:
            self._pieces = [joined(self._pieces or [pa.array([], self._type)])]
        return self._pieces[0]

    def _close_buffer(self) -> None:
        if self._buffer:
            length = len(self._buffer) // self._type.byte_width
            self._pieces.append(pa.Array.from_buffers(self._type, length, [None, pa.py_buffer(self._buffer)]))
            self._buffer = bytearray()

    def __deepcopy__(self, memo: object) -> "_ColumnBuilder":
        """Shares the values so far with the copy, since arrays never change."""
        return _ColumnBuilder(self._type, [self.array()])


def joined(pieces: Sequence[pa.Array]) -> pa.Array:
    """One contiguous array, which pandas can use without a copy."""
    if pa.types.is_dictionary(pieces[0].type):
        return _joined_names(pieces)
    if len(pieces) == 1:
        return pieces[0]
    types = {piece.type for piece in pieces}
    if len(types) > 1:  # integers that were narrowed
        widest = max(types, key=lambda type: type.bit_width)
        pieces = [piece.cast(widest) for piece in pieces]
    return pa.concat_arrays(pieces)


def narrowed(table: pa.Table, integers: Sequence[str]) -> pa.Table:
    """With those columns in the narrowest types that hold them."""
    for name in integers if len(table) > _FEW_ROWS else ():
        extremes = pc.min_max(table[name]).as_py()
        largest = max(abs(extreme or 0) for extreme in extremes.values())
        narrow = pa.from_numpy_dtype(np.min_scalar_type(-min(largest + 1, 2**63)))
        table = table.set_column(table.column_names.index(name), name, table[name].cast(narrow, safe=False))
    return table


def code_type(categories: int) -> "np.dtype[Any]":
    """The integer type that pandas wants for the codes of so many categories: signed, with its largest value spare."""
    return np.min_scalar_type(-categories - 2)


def _joined_names(pieces: Sequence[pa.Array]) -> pa.Array:
    """Gives the pieces one dictionary, and the narrowest codes that fit it."""
    first, *others = pieces
    if _has_each_name_once(first) and all(piece.dictionary.equals(first.dictionary) for piece in others):
        narrow = pa.from_numpy_dtype(code_type(len(first.dictionary)))
        common_codes = joined([piece.indices for piece in pieces]).cast(narrow, safe=False)
        return pa.DictionaryArray.from_arrays(common_codes, first.dictionary, safe=False)
    all_names = pa.concat_arrays([piece.dictionary for piece in pieces]).dictionary_encode()
    distinct = all_names.dictionary
    if len(distinct) > limits.DISTINCT_NAMES:
        raise UnreadableError(f"has more than the limit of {limits.DISTINCT_NAMES:,} distinct names")
    new_codes = all_names.indices.cast(pa.from_numpy_dtype(code_type(len(distinct))))
    bounds = np.cumsum([0, *(len(piece.dictionary) for piece in pieces)])
    codes = []
    for piece, (start, end) in zip(pieces, pairwise(bounds), strict=True):
        codes.append(_recoded(piece.indices, new_codes[start:end]))
    return pa.DictionaryArray.from_arrays(pa.concat_arrays(codes), distinct, safe=False)


def _recoded(codes: pa.Array, new_codes: pa.Array) -> pa.Array:
    """Replaces each code by its new one. Mostly none has changed, and then they need no looking up."""
    unchanged = not new_codes.null_count and np.array_equal(new_codes.to_numpy(), np.arange(len(new_codes)))
    if unchanged:
        return codes.cast(new_codes.type, safe=False)
    return new_codes.take(codes)
