"""From a chunk's lines to columns of records.

Nearly all lines of a long log are plain: they end in a number, bare or with its position. Arrow reads all of those at
once, and Python reads the others one by one.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import INTERRUPTED, MalformedError, split_records
from parsers.core.readers.lines import Lines, as_mask, in_parallel
from parsers.core.readers.numbers import NUMERAL, number_of, to_numbers
from parsers.training.readers.nvlog.record import TAG, NvlogRecord, Writer, decode, is_closed, writer_in
from parsers.training.records.values import as_epoch, as_step

_WITH_POSITION = (
    rf'^(?P<record>[^{{]*:) \{{"epoch": (?P<epoch>\d{{1,15}}), "iteration": (?P<iteration>\d{{1,15}}), '
    rf'"value": (?P<value>{NUMERAL})\}}$'
)
_FIELDS = 5  # of a plain line: the head (all before the time), the time, the source, the tag and the number
_NOT_A_HEAD = Writer(worker=-1, is_own=False)
_NO_JSON = -1


@dataclass(frozen=True)
class RecordColumns:
    """A chunk's records, column by column."""

    index: Array  # of the line within the chunk
    worker: Array
    own_worker: Array  # whether the record names its worker itself
    time_s: Array
    tag: Array  # an index into ParsedChunk.tags
    numeric: Array  # whether the value is a number, bare or under the key "value"
    number: Array
    epoch: Array  # as given inside the value
    step: Array
    json: Array  # an index into ParsedChunk.values, or _NO_JSON for a plain line

    def __len__(self) -> int:
        return len(self.index)

    def columns(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]


class _RecordRow(NamedTuple):
    """One row of RecordColumns."""

    line_index: int
    worker: int
    own_worker: bool
    time_s: float
    tag: int
    numeric: bool
    number: float
    epoch: float
    step: float
    json: int


class ParsedChunk(NamedTuple):
    records: RecordColumns
    tags: list[str]
    values: list[Any]  # of the records that Python read
    all_plain: bool  # every line was a record that Arrow could read

    def tagged(self, test: Callable[[str], bool]) -> Array:
        """For each record, whether its tag passes the test."""
        passes: Array = np.array([test(tag) for tag in self.tags])[self.records.tag]
        return passes

    def read_by_python(self) -> Array:
        """For each record, whether its value may hold more than the columns do."""
        found: Array = self.records.json != _NO_JSON
        return found

    def value(self, row: int) -> Any:
        """One record's value, as JSON would give it."""
        records = self.records
        if records.json[row] != _NO_JSON:
            return _whole_as_int(self.values[records.json[row]])
        number = _whole_as_int(float(records.number[row]))
        if np.isnan(records.epoch[row]):
            return number
        return {"epoch": int(records.epoch[row]), "iteration": int(records.step[row]), "value": number}


def parse(lines: Lines, token: re.Pattern[str], batch: Batch) -> ParsedChunk:
    """The records in the lines. Those that cannot be read are listed in the batch."""
    by_index = Lines(lines.text, np.arange(len(lines)))
    text, epoch, step = _with_bare_numbers(by_index)
    records, tags = _plain_records(text, token)
    records = replace(records, epoch=epoch[records.index], step=step[records.index])
    if len(records) == len(lines):
        return ParsedChunk(records, tags, values=[], all_plain=True)

    remaining = np.ones(len(lines), bool)
    remaining[records.index] = False
    other_lines = by_index.where(remaining).matching(token.pattern)
    tag_codes = {tag: code for code, tag in enumerate(tags)}
    rows = []
    values: list[Any] = []
    for index, writer, record in _decoded_one_by_one(other_lines, lines.numbers, token, batch):
        tag_code = tag_codes.setdefault(record.tag, len(tag_codes))
        rows.append(_as_row(index, writer, record, tag_code, value_index=len(values)))
        values.append(record.value)
    if rows:
        records = RecordColumns(*merged(records.columns(), rows))
    return ParsedChunk(records, list(tag_codes), values, all_plain=False)


def merged(columns: list[Array], rows: Sequence[tuple[Any, ...]]) -> list[Array]:
    """The columns with the rows added, in the order of the first column."""
    added_columns = zip(*rows, strict=True)
    joined = [
        np.concatenate([column, np.array(added, column.dtype)])
        for column, added in zip(columns, added_columns, strict=True)
    ]
    order = np.argsort(joined[0], kind="stable")
    return [column[order] for column in joined]


def _with_bare_numbers(lines: Lines) -> tuple[pa.Array, Array, Array]:
    """The lines with each `{"epoch", "iteration", "value"}` replaced by its value, and the other two as columns."""
    epoch, step = np.full((2, len(lines)), nan)
    groups, _ = lines.where(pc.ends_with(lines.text, "}")).extract(_WITH_POSITION)
    index = groups["line"].to_numpy()
    if not len(index):
        return lines.text, epoch, step
    epoch[index] = to_numbers(groups["epoch"]).to_numpy()
    step[index] = to_numbers(groups["iteration"]).to_numpy()
    bare = pc.binary_join_element_wise(groups["record"], groups["value"], " ")
    return pc.replace_with_mask(lines.text, ~np.isnan(epoch), bare), epoch, step


def _plain_records(text: pa.Array, token: re.Pattern[str]) -> tuple[RecordColumns, list[str]]:
    """The records of the lines that end in a bare number, and their tags."""
    index, (heads, times, sources, tags, numbers) = _split_into_fields(text)
    # The head and the tag take few distinct values, so each of those is checked once.
    heads, tags = heads.dictionary_encode(), tags.dictionary_encode()
    head_codes, tag_codes = heads.indices.to_numpy(), tags.indices.to_numpy()
    writers = [_writer_of_head(head, token) for head in heads.dictionary.to_pylist()]
    worker_of_head = np.array([writer.worker for writer in writers], np.int32)
    own_worker_of_head = np.array([writer.is_own for writer in writers], bool)

    plain = (worker_of_head != _NOT_A_HEAD.worker)[head_codes]
    plain &= as_mask(pc.match_substring_regex(tags.dictionary, f"^{TAG}:$"))[tag_codes]
    plain &= as_mask(pc.and_(pc.starts_with(sources, "("), pc.ends_with(sources, ")")))
    time_s = _floats(times, plain)
    number = _floats(numbers, plain)

    tag_is_used = np.bincount(tag_codes[plain], minlength=len(tags.dictionary)) > 0
    code_among_used = np.cumsum(tag_is_used, dtype=np.int32) - 1
    used_tags = [tag.removesuffix(":") for tag in tags.dictionary.filter(tag_is_used).to_pylist()]
    keep = slice(None) if plain.all() else plain  # a slice copies nothing
    head_codes = head_codes[keep]
    count = len(head_codes)
    unknown = np.full(count, nan)
    records = RecordColumns(
        index=index[keep],
        worker=worker_of_head[head_codes],
        own_worker=own_worker_of_head[head_codes],
        time_s=time_s[keep],
        tag=code_among_used[tag_codes[keep]],
        numeric=np.ones(count, bool),
        number=number[keep],
        epoch=unknown,
        step=unknown,
        json=np.full(count, _NO_JSON, np.int32),
    )
    return records, used_tags


def _split_into_fields(text: pa.Array) -> tuple[Array, list[pa.Array]]:
    """The indices of the lines that have enough fields to be plain, and an array for each field."""
    # Splitting from the right leaves any prefix in the first field.
    split = in_parallel(lambda part: pc.split_pattern(part, " ", max_splits=_FIELDS - 1, reverse=True), text)
    offsets = split.offsets.to_numpy()
    index = np.flatnonzero(np.diff(offsets) == _FIELDS)
    first_fields = offsets[index]
    return index, [split.values.take(first_fields + field) for field in range(_FIELDS)]


def _floats(texts: pa.Array, plain: Array) -> Array:
    """The texts as numbers. Where one is no number, `plain` is set to False."""
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        is_number = pc.match_substring_regex(texts, f"^{NUMERAL}$")
        plain &= as_mask(is_number)
        numbers = to_numbers(pc.if_else(is_number, texts, "0"))
    floats: Array = numbers.to_numpy()
    return floats


def _writer_of_head(head: str, token: re.Pattern[str]) -> Writer:
    """Who wrote a line with this head, which must end in the token and a model's name."""
    records = split_records(head, token)
    if len(records) != 1 or len(records[0].body.split()) != 2:
        return _NOT_A_HEAD
    return writer_in(records[0].lead)


def _decoded_one_by_one(
    by_index: Lines, line_numbers: Array, token: re.Pattern[str], batch: Batch
) -> Iterator[tuple[int, Writer, NvlogRecord]]:
    """Each readable record, after the index of its line and its writer."""
    for index, text in by_index:
        for found in split_records(text, token):
            try:
                if not found.ends_line and not is_closed(found.body):
                    raise MalformedError(INTERRUPTED)
                record = decode(found.body)
            except MalformedError as error:
                batch.reject(int(line_numbers[index]), str(error), found.lead + found.body)
            else:
                yield index, writer_in(found.lead), record


def _as_row(index: int, writer: Writer, record: NvlogRecord, tag_code: int, value_index: int) -> _RecordRow:
    inner = record.value if isinstance(record.value, dict) else {"value": record.value}
    number = number_of(inner.get("value"))
    return _RecordRow(
        line_index=index,
        worker=writer.worker,
        own_worker=writer.is_own,
        time_s=record.time_s,
        tag=tag_code,
        numeric=number is not None,
        number=nan if number is None else number,
        epoch=as_epoch(inner.get("epoch")),
        step=as_step(inner.get("iteration")),
        json=value_index,
    )


def _whole_as_int(value: Any) -> Any:
    is_whole_float = isinstance(value, float) and not np.isnan(as_step(value))
    return int(value) if is_whole_float else value
