"""Last resort: one JSON object or flat Python dict a line, with a step, an epoch or a loss among its keys."""

import re
from collections.abc import Iterator
from typing import Any

from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import flattened, has_json_object, json_at
from parsers.core.readers.line_reader import MalformedError, RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import PREFIX, rank_in
from parsers.training.readers.last_resort.roles import LAST_RESORT_TRAITS, add_row, is_of_training
from parsers.training.records.adding import Origin
from parsers.training.records.base_readers import TrainingTextReader
from parsers.training.records.values import numbers_in_dict

_FLAT_DICT = r"\{'[^{}]*\}\s*$"
_WORD_IN_DICT = re.compile(r"'(\w+)': '(\w+)'")


class JsonLines(TrainingTextReader):
    format = "JSON Lines (last resort)"
    last_resort = True
    signature = rf'^{PREFIX}\s*(?:\{{\s*"|{_FLAT_DICT})'
    traits = LAST_RESORT_TRAITS

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with RowBuffer(batch) as rows:
            for line, text in chunk.lines.matching(self.signature):
                try:
                    _read_line(line, text, rows)
                except MalformedError as error:
                    batch.reject(line, str(error), text)
        return False

    def is_whole(self, line: str) -> bool:
        return has_json_object(line) or bool(re.search(_FLAT_DICT, line))


def _read_line(line: int, text: str, rows: RowBuffer) -> None:
    lead, _, _ = text.partition("{")
    worker = rank_in(lead) or 0
    for row in _objects_in(text):
        if is_of_training(name for name, _ in flattened("", row)):
            add_row(rows, Origin(line, worker), row)


def _objects_in(text: str) -> Iterator[Any]:
    """A line's Python dict, or its JSON objects: ranks that write at once leave several."""
    start = text.find("{")
    if text.startswith("{'", start):
        # The dict's words too, since one may say that this is an evaluation.
        yield dict(_WORD_IN_DICT.findall(text)) | numbers_in_dict(text)
        return
    while start >= 0:
        value, end = json_at(text, start)
        yield value
        start = text.find('{"', end)
