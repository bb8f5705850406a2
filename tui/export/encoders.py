"""A table as the bytes of a CSV, JSON, Markdown or Parquet file, a piece at a time."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.columns import Column
from parsers.core.tables.table import Table
from tui.text.escaping import CONTROL, escape_controls, markdown

_ROWS_AT_ONCE = 50_000
_ARROW_TYPES = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}
_FORMULA_START = r"^( *[=+\-@\t])"  # a spreadsheet would run a cell that starts so
_NEEDS_QUOTES = '[",\n]'


def as_csv(table: Table, line_end: str = "\r\n") -> Iterator[bytes]:
    # Arrow's writer quotes every text, and pandas' takes ten times as long.
    names = pa.chunked_array([[column.name for column in table.columns]])
    yield (",".join(_csv_cells(names).to_pylist()) + line_end).encode()
    for batch in _batches(table):
        if len(batch):
            lines = pc.binary_join_element_wise(*map(_csv_cells, batch.columns), ",", null_handling="replace")
            # A line with nothing on it would not be read back as a row.
            yield "".join([(line or '""') + line_end for line in lines.to_pylist()]).encode()


def as_json(table: Table) -> Iterator[bytes]:
    """An array with an object on each line."""
    if not len(table):
        yield b"[]\n"
        return
    separator = b"[\n"
    for batch in _batches(table):
        # msgspec writes NaN and infinities as null, and a line break within a text as an escape.
        lines = msgspec.json.Encoder().encode_lines(batch.to_pylist())
        yield separator + lines.removesuffix(b"\n").replace(b"\n", b",\n")
        separator = b",\n"
    yield b"\n]\n"


def as_markdown(table: Table) -> Iterator[bytes]:
    yield _markdown_line(markdown(column.name) for column in table.columns)
    yield _markdown_line("---:" if column.type.numeric else "---" for column in table.columns)
    for batch in _batches(table):
        columns = [values.cast(pa.string()).fill_null("").to_pylist() for values in batch.columns]
        rows = zip(*columns, strict=True)
        yield b"".join(_markdown_line(map(markdown, row)) for row in rows)


def as_parquet(table: Table) -> Iterator[bytes]:
    from pyarrow import parquet

    sink = pa.BufferOutputStream()
    parquet.write_table(pa.concat_tables(_batches(table)), sink, compression="zstd")
    yield sink.getvalue().to_pybytes()


def _batches(table: Table) -> Iterator[pa.Table]:
    """The declared columns in their declared types. A table without rows gives one empty batch."""
    for start in range(0, max(1, len(table)), _ROWS_AT_ONCE):
        frame = table.frame.iloc[start : start + _ROWS_AT_ONCE]
        yield pa.table({column.name: _to_arrow(frame[column.name], column) for column in table.columns})


def _to_arrow(values: object, column: Column) -> pa.Array:
    """NaN becomes null, except in a column where it was logged as such."""
    array = pa.array(np.asarray(values), from_pandas=False) if column.keeps_nan else pa.array(values)
    return array.cast(_ARROW_TYPES[column.type.storage])


def _csv_cells(values: pa.ChunkedArray) -> pa.Array:
    if values.type != pa.string():
        return values.cast(pa.string())
    # Each distinct text is escaped only once.
    encoded = values.combine_chunks().dictionary_encode()
    return _csv_texts(encoded.dictionary).take(encoded.indices)


def _csv_texts(texts: pa.Array) -> pa.Array:
    """The texts with control characters spelled out, an apostrophe before a formula, and quotes where needed."""
    if pc.any(pc.match_substring_regex(texts, CONTROL.pattern)).as_py():
        texts = pa.array(map(escape_controls, texts.to_pylist()), pa.string())
    texts = pc.replace_substring_regex(texts, _FORMULA_START, r"'\1", max_replacements=1)
    quotes_doubled = pc.replace_substring(texts, '"', '""')
    quoted = pc.binary_join_element_wise('"', quotes_doubled, '"', "")
    return pc.if_else(pc.match_substring_regex(texts, _NEEDS_QUOTES), quoted, texts)


def _markdown_line(cells: Iterable[str]) -> bytes:
    return f"| {' | '.join(cells)} |\n".encode()
