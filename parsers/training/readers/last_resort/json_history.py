"""Last resort: a JSON document that is a list of rows, or an object of columns as Keras's `history` is."""

import re
from collections.abc import Iterator
from typing import Any

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import flattened, json_at
from parsers.core.readers.line_reader import MalformedError, RowBuffer
from parsers.core.sources.stream import Stream
from parsers.training import limits
from parsers.training.readers.last_resort.roles import LAST_RESORT_TRAITS, add_row, reason_to_withhold
from parsers.training.records import names
from parsers.training.records.adding import Origin, add_format_traits

_LOSS_WITH_NUMBERS = re.compile(rb'(?i:loss)[^"]*"\s*:\s*(?:\[\s*)?"?(?:-?\d|NaN|null|Infinity)')
_LIST_OF_ROWS_OR_NUMBERS = re.compile(rb'\[\s*\{|(?i:loss)[^"]*"\s*:\s*\[')
_ROW_ON_ONE_LINE = re.compile(r'\{ *"')
_SCORE = 0.5  # the least that takes a file, so that any specific reader goes first


class JsonHistory(FileReader):
    format = "JSON (last resort)"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        is_json = re.match(rb'\s*(?:\[\s*)?\{\s*"', head)
        if not is_json or b"loss" not in head.lower():  # ten times as quick to tell as by the patterns
            return 0
        return _SCORE if _LOSS_WITH_NUMBERS.search(head) and _LIST_OF_ROWS_OR_NUMBERS.search(head) else 0

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        document = _only_document(stream)
        history = next(_histories(document), None)
        if not history:
            raise NotThisFormatError
        reason = reason_to_withhold(name for name, _ in flattened("", history[0]))
        if reason and not job.asked_for:
            batch.withheld = reason
            return
        add_format_traits(batch, LAST_RESORT_TRAITS)
        with RowBuffer(batch) as rows:
            for row in history:
                add_row(rows, Origin(line=1), row)


def _only_document(stream: Stream) -> Any:
    """A file that may be JSON Lines, or that is huge, is given back to be searched line by line."""
    text = stream.read(limits.JSON_HISTORY_BYTES).decode(errors="replace").strip()
    try:
        document, end = json_at(text)
    except MalformedError as error:
        is_indented = text.startswith(("{\n", "[\n")) and not _ROW_ON_ONE_LINE.search(
            text
        )  # and so no line of it is a record
        if is_indented and not stream.read(1):
            raise UnreadableError(str(error)) from None
        raise NotThisFormatError from None
    if end < len(text) or stream.read(MB).strip():
        raise NotThisFormatError
    return document


def _histories(value: Any) -> Iterator[list[dict[str, Any]]]:
    """The rows of each table with a loss, the outermost first."""
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        if any(names.is_loss(name) for name, _ in flattened("", value[0])):
            yield value
    elif isinstance(value, dict):
        if rows := _rows_of_columns(value):
            yield rows
        for inner in value.values():
            yield from _histories(inner)


def _rows_of_columns(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Only the lists as long as the loss's are its columns. Nothing shows where another's values belong."""
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    columns = {name: value for name, value in lists.items() if not any(isinstance(item, list | dict) for item in value)}
    scalars = document.keys() - lists.keys()
    losses = [name for name in columns if names.is_loss(name)]
    is_one_row = names.usual_training_loss(list(document)) in scalars
    if not losses or is_one_row:
        return []
    length = len(columns[names.training_loss(losses) or losses[0]])
    aligned = {name: column for name, column in columns.items() if len(column) == length}
    return [dict(zip(aligned, values, strict=True)) for values in zip(*aligned.values(), strict=True)]
