"""Last resort: one JSON object or flat Python dict a line, with a step, an epoch or a loss among its keys."""

import re

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.prefixes import PREFIX, rank_in
from parsers.training.readers.last_resort.roles import add_row, is_of_training
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import MalformedError, flattened, has_json_object, json_at, numbers_in_dict

_FLAT_DICT = r"\{'[^{}]*\}\s*$"


class JsonLines(TextReader):
    format = "JSON Lines (last resort)"
    last_resort = True
    signature = rf'^{PREFIX}\s*(?:\{{\s*"|{_FLAT_DICT})'

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with Entries(batch) as entries:
            for line, text in chunk.lines.matching(self.signature):
                try:
                    _read_objects(line, text, entries)
                except MalformedError as error:
                    batch.reject(line, str(error), text)
        return False

    def is_whole(self, line: str) -> bool:
        return has_json_object(line) or bool(re.search(_FLAT_DICT, line))


def _python_dict(text: str) -> dict[str, str]:
    """Its words too, since one may say that this is an evaluation."""
    return dict(re.findall(r"'(\w+)': '(\w+)'", text)) | numbers_in_dict(text)


def _read_objects(line: int, text: str, entries: Entries) -> None:
    start = text.find("{")
    worker = rank_in(text[:start]) or 0
    while start >= 0:
        row, end = (_python_dict(text), len(text)) if text.startswith("{'", start) else json_at(text, start)
        if is_of_training(name for name, _ in flattened("", row)):
            add_row(Place(line, worker), row, entries)
        start = text.find('{"', end)
