"""A table as CSV, JSON, Markdown or Parquet: the same bytes from a key and from the command line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.errors import GpulensError
from parsers.core.model.columns import Column
from parsers.core.model.views import SpecialExport
from parsers.core.tables.table import Table
from parsers.core.words import listed
from tui.text.escaping import CONTROL, escape_controls, markdown

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    encode: Callable[[Table], Iterable[bytes]]
    count: Callable[[Table], int] = len  # of the rows that it writes


def formats_for(specials: Iterable[SpecialExport] = ()) -> list[Format]:
    def of(special: SpecialExport) -> Format:
        return Format(
            special.name,
            special.suffix,
            lambda table: [special.encode(special.select(table.frame))],
            lambda table: len(special.select(table.frame)),
        )

    return [CSV, JSON, MARKDOWN, PARQUET, *map(of, specials)]


def choose_format(formats: list[Format], name: str | None, path: Path | None) -> Format:
    """By name, else by the file's extension, else CSV."""
    suffix = path.suffix.lower() if path else ""
    for format in formats:
        if format.name == name.lower() if name else format.suffix == (suffix or ".csv"):
            return format
    names = listed((format.name for format in formats), most=len(formats))
    asked = f"there is no format {name!r} here" if name else f"no format goes with {suffix}"
    raise GpulensError(f"{asked}. The formats are {names}; choose one with --as")


def _batches(table: Table) -> Iterator[pa.Table]:
    for start in range(0, max(1, len(table)), _ROWS_AT_ONCE):
        frame = table.frame.iloc[start : start + _ROWS_AT_ONCE]
        yield pa.table({column.name: _arrow(frame[column.name], column) for column in table.columns})


def _arrow(values: object, column: Column) -> pa.Array:
    types = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}
    array = pa.array(np.asarray(values), from_pandas=False) if column.keeps_nan else pa.array(values)
    return array.cast(types[column.type.storage])


def _csv(table: Table, line_end: str = "\r\n") -> Iterator[bytes]:
    # Arrow's writer quotes every text, and pandas' takes ten times as long.
    header = _csv_cells(pa.chunked_array([[column.name for column in table.columns]]))
    yield (",".join(header.to_pylist()) + line_end).encode()
    for batch in _batches(table):
        if len(batch):
            lines = pc.binary_join_element_wise(*map(_csv_cells, batch.columns), ",", null_handling="replace")
            # A line with nothing on it would not be read back as a row.
            yield "".join([(line or '""') + line_end for line in lines.to_pylist()]).encode()


def _csv_cells(values: pa.ChunkedArray) -> pa.Array:
    if values.type != pa.string():
        return values.cast(pa.string())
    encoded = values.combine_chunks().dictionary_encode()
    texts = encoded.dictionary
    if pc.any(pc.match_substring_regex(texts, CONTROL.pattern)).as_py():
        texts = pa.array(map(escape_controls, texts.to_pylist()), pa.string())
    texts = pc.replace_substring_regex(texts, r"^( *[=+\-@\t])", r"'\1", max_replacements=1)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, '[",\n]'), quoted, texts).take(encoded.indices)


def _json(table: Table) -> Iterator[bytes]:
    if not len(table):
        yield b"[]\n"
        return
    for number, batch in enumerate(_batches(table)):
        # msgspec writes NaN and infinities as null, and a line break within a text as an escape.
        rows = msgspec.json.Encoder().encode_lines(batch.to_pylist())
        yield (b",\n" if number else b"[\n") + rows[:-1].replace(b"\n", b",\n")
    yield b"\n]\n"


def _markdown(table: Table) -> Iterator[bytes]:
    def line(cells: Iterable[str]) -> bytes:
        return f"| {' | '.join(cells)} |\n".encode()

    yield line(markdown(column.name) for column in table.columns)
    yield line("---:" if column.type.numeric else "---" for column in table.columns)
    for batch in _batches(table):
        cells = [values.cast(pa.string()).fill_null("").to_pylist() for values in batch.columns]
        yield b"".join(line(map(markdown, row)) for row in zip(*cells, strict=True))


def _parquet(table: Table) -> Iterator[bytes]:
    from pyarrow import parquet

    sink = pa.BufferOutputStream()
    parquet.write_table(pa.concat_tables(_batches(table)), sink, compression="zstd")
    yield sink.getvalue().to_pybytes()


CSV = Format("csv", ".csv", _csv)
SCRIPT_CSV = Format("csv", ".csv", lambda table: _csv(table, "\n"))  # lines end as the replaced scripts' do
JSON = Format("json", ".json", _json)
MARKDOWN = Format("md", ".md", _markdown)
PARQUET = Format("parquet", ".parquet", _parquet)
