"""`[worker]:::NVLOGv<version> <model> <time> (<file>:<line>) <tag>[: <JSON>]`, from lines to columns.

Nearly all lines of a long log end in a number, bare or with its position. Arrow reads those, and Python the others.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Lines, as_mask, in_parallel
from parsers.core.readers.numbers import NUMERAL, number_of, to_numbers
from parsers.core.readers.prefixes import rank_in
from parsers.training import limits
from parsers.training.records.base_readers import INTERRUPTED, Piece, pieces
from parsers.training.records.values import MalformedError, as_epoch, as_step, json_at

_TAG = rf"[^\s:]{{1,{limits.NAME_CHARACTERS}}}"
_WORDS = r"[A-Z][A-Za-z\d-]{0,20}(?: [^\s:]{1,20}){1,8}"  # `Top-1 Accuracy`, or a message
_RECORD = re.compile(
    rf":::\S+\s+(?:\S+\s+)?(?P<time>{NUMERAL})\s+\(.*?\)\s+(?P<tag>{_TAG}|{_WORDS})(?::\s*(?P<value>.*))?", re.ASCII
)
_OWN_WORKER = re.compile(r"(?:\[(\d{1,7})\]|(?<![\d.])(\d{1,7}))$", re.ASCII)
_POSITIONED = (
    rf'^(?P<record>[^{{]*:) \{{"epoch": (?P<epoch>\d{{1,15}}), "iteration": (?P<iteration>\d{{1,15}}), '
    rf'"value": (?P<value>{NUMERAL})\}}$'
)
_EXPECTED = "expected a model, a time, (file:line) and a tag"
_FIELDS = 5  # of a plain line: all before the time, the time, the source, the tag and the number


@dataclass(frozen=True)
class Records:
    """A chunk's records, column by column."""

    index: Array  # of the line within the chunk
    worker: Array
    own_worker: Array  # whether the record names its worker itself
    time_s: Array
    tag: Array  # an index into the tags that come with the records
    numeric: Array  # whether the value is a number, bare or under the key "value"
    number: Array
    epoch: Array  # as given inside the value
    step: Array
    json: Array  # an index into the values that come with the records; -1 if the columns say it all

    def columns(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]


class Parsed(NamedTuple):
    records: Records
    tags: list[str]
    values: list[Any]
    all_plain: bool  # every line was a record that Arrow could read

    def value(self, row: int) -> Any:
        """One record's value, as JSON would give it."""
        records = self.records
        if records.json[row] >= 0:
            return _whole_as_int(self.values[records.json[row]])
        number = _whole_as_int(float(records.number[row]))
        if np.isnan(records.epoch[row]):
            return number
        return {"epoch": int(records.epoch[row]), "iteration": int(records.step[row]), "value": number}


def parse(lines: Lines, token: re.Pattern[str], batch: Batch) -> Parsed:
    indexed = Lines(lines.text, np.arange(len(lines)))
    text, epoch, step = _with_bare_numbers(indexed)
    records, tags = _plain_records(text, token)
    records = replace(records, epoch=epoch[records.index], step=step[records.index])
    if len(records.index) == len(lines):
        return Parsed(records, tags, [], all_plain=True)
    remaining = np.ones(len(lines), bool)
    remaining[records.index] = False
    others = indexed.where(remaining).matching(token.pattern)
    codes = {tag: code for code, tag in enumerate(tags)}
    rows = []
    values: list[Any] = []
    for index, piece, (time_s, tag, value) in _careful_records(others, lines.numbers, token, batch):
        code = codes.setdefault(tag, len(codes))
        rows.append((index, *_worker(piece.lead), time_s, code, *_meaning(value), len(values)))
        values.append(value)
    if rows:
        records = Records(*merged(records.columns(), rows))
    return Parsed(records, list(codes), values, all_plain=False)


def merged(columns: list[Array], rows: list[tuple[Any, ...]]) -> list[Array]:
    """The columns with the rows added, in the order of the first column."""
    pairs = zip(columns, zip(*rows, strict=True), strict=True)
    joined = [np.concatenate([column, np.array(more, column.dtype)]) for column, more in pairs]
    order = np.argsort(joined[0], kind="stable")
    return [column[order] for column in joined]


def is_closed(body: str) -> bool:
    """A number or a tag may have lost its last characters, and a tag its whole value."""
    try:
        _, tag, value = _record(body)
    except MalformedError:
        return False
    return tag == "run_final" or (isinstance(value, dict | list | str | bool) and body.endswith(tuple('}]"e')))


def _with_bare_numbers(lines: Lines) -> tuple[pa.Array, Array, Array]:
    """The lines with each `{"epoch", "iteration", "value"}` replaced by its value, and the other two as columns."""
    epoch, step = np.full((2, len(lines)), nan)
    groups, _ = lines.where(pc.ends_with(lines.text, "}")).extract(_POSITIONED)
    if not len(index := groups["line"].to_numpy()):
        return lines.text, epoch, step
    epoch[index], step[index] = (to_numbers(groups[name]).to_numpy() for name in ("epoch", "iteration"))
    bare = pc.binary_join_element_wise(groups["record"], groups["value"], " ")
    return pc.replace_with_mask(lines.text, ~np.isnan(epoch), bare), epoch, step


def _plain_records(text: pa.Array, token: re.Pattern[str]) -> tuple[Records, list[str]]:
    # Splitting from the right leaves any prefix in the first field. That field and the tag take few
    # distinct values, so each is checked once.
    split = in_parallel(lambda part: pc.split_pattern(part, " ", max_splits=_FIELDS - 1, reverse=True), text)
    offsets = split.offsets.to_numpy()
    index = np.flatnonzero(np.diff(offsets) == _FIELDS)
    heads, times, sources, tags, numbers = (split.values.take(offsets[index] + field) for field in range(_FIELDS))
    heads, tags = heads.dictionary_encode(), tags.dictionary_encode()
    head_codes, tag_codes = heads.indices.to_numpy(), tags.indices.to_numpy()
    writers = np.array([_writer(head, token) for head in heads.dictionary.to_pylist()], np.int32).reshape(-1, 2)
    plain = writers[head_codes, 0] >= 0
    plain &= as_mask(pc.match_substring_regex(tags.dictionary, f"^{_TAG}:$"))[tag_codes]
    plain &= as_mask(pc.and_(pc.starts_with(sources, "("), pc.ends_with(sources, ")")))
    time_s, number = _floats(times, plain), _floats(numbers, plain)
    used = np.bincount(tag_codes[plain], minlength=len(tags.dictionary)) > 0
    keep = slice(None) if plain.all() else plain
    count, head_codes = np.count_nonzero(plain), head_codes[keep]
    unknown = np.full(count, nan)
    records = Records(
        index=index[keep],
        worker=writers[head_codes, 0],
        own_worker=writers[head_codes, 1] > 0,
        time_s=time_s[keep],
        tag=(np.cumsum(used, dtype=np.int32) - 1)[tag_codes[keep]],
        numeric=np.ones(count, bool),
        number=number[keep],
        epoch=unknown,
        step=unknown,
        json=np.full(count, -1, np.int32),
    )
    return records, [tag[:-1] for tag in tags.dictionary.filter(used).to_pylist()]


def _floats(texts: pa.Array, plain: Array) -> Array:
    """Clears `plain` where a text is no number."""
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        valid = pc.match_substring_regex(texts, f"^{NUMERAL}$")
        plain &= as_mask(valid)
        numbers = to_numbers(pc.if_else(valid, texts, "0"))
    floats: Array = numbers.to_numpy()
    return floats


def _writer(head: str, token: re.Pattern[str]) -> tuple[int, bool]:
    """The worker is -1 unless the text ends in the token and a model."""
    found = list(pieces(head, token))
    return _worker(found[0].lead) if len(found) == 1 and len(found[0].body.split()) == 2 else (-1, False)


def _worker(lead: str) -> tuple[int, bool]:
    if own := _OWN_WORKER.search(lead):
        return int(own[1] or own[2]), True
    return rank_in(lead) or 0, False


def _careful_records(
    lines: Lines, numbers: Array, token: re.Pattern[str], batch: Batch
) -> Iterator[tuple[int, Piece, tuple[float, str, Any]]]:
    for index, text in lines:
        for piece in pieces(text, token):
            try:
                if not (piece.last or is_closed(piece.body)):
                    raise MalformedError(INTERRUPTED)
                yield index, piece, _record(piece.body)
            except MalformedError as error:
                batch.reject(int(numbers[index]), str(error), piece.lead + piece.body)


def _record(body: str) -> tuple[float, str, Any]:
    if not (found := _RECORD.fullmatch(body)):
        raise MalformedError(_EXPECTED)
    text = found["value"]
    value: Any = None if text is None else number_of(text)
    if text is not None and value is None:
        value, end = json_at(text)
        if end < len(text) and not isinstance(value, dict | list | str):
            raise MalformedError("other text runs into the value")
    return float(found["time"]), found["tag"], value


def _meaning(value: Any) -> tuple[bool, float, float, float]:
    """The columns `numeric`, `number`, `epoch` and `step`."""
    inner = value if isinstance(value, dict) else {"value": value}
    number = number_of(inner.get("value"))
    position = as_epoch(inner.get("epoch")), as_step(inner.get("iteration"))
    return number is not None, nan if number is None else number, *position


def _whole_as_int(value: Any) -> Any:
    return int(value) if isinstance(value, float) and not np.isnan(as_step(value)) else value
