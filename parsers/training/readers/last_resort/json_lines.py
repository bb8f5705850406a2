"""Last resort: one JSON object or flat Python dict a line, with a step, an epoch or a loss among its keys."""

import re
from collections.abc import Iterator
from typing import Any

from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import flattened, has_json_object, json_at
from parsers.core.readers.line_reader import MalformedError, RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import NUMERAL, number_of
from parsers.core.readers.prefixes import LONGEST_LEAD, rank_in, without_prefix
from parsers.core.readers.times import last_stamp
from parsers.core.sources.file_names import is_named_like_a_log
from parsers.training.readers.last_resort.free_text import position_in
from parsers.training.readers.last_resort.roles import (
    LAST_RESORT_TRAITS,
    POSITION_ROLES,
    add_row,
    is_of_training,
    reason_to_withhold,
    role_of,
)
from parsers.training.records import Level, names
from parsers.training.records.adding import Origin
from parsers.training.records.base_readers import TrainingTextReader
from parsers.training.records.values import numbers_in_dict

_START = r"""^[^{"]*\{\s*["']"""  # after a logger's heading, if there is one
_KEY_WITH_NUMBER = rf"""(?i:step|iter|epoch|loss|update|ppl|perplexity)[^"']*["']\s*:\s*(?:["']|[\w.]+\()?{NUMERAL}"""
_FLAT_DICT = re.compile(r"\{'[^{}]*\}\s*$")
_WORD_IN_DICT = re.compile(r"'(\w+)': '(\w+)'")
_CODE_OR_SETTINGS = re.compile(r"(?:[=(`]|\S.*\[|return)\s*$|(?i:args|arguments|config|cfg|param|options|settings)")
_FEWEST_ROWS_OF_A_TABLE = 3  # fewer are some tool's settings
_MOST_WITHHELD = 10_000  # rows, after which a file without a record is taken for a data set


class JsonLines(TrainingTextReader):
    format = "JSON Lines (last resort)"
    last_resort = True
    signature = f"{_START}.*{_KEY_WITH_NUMBER}"
    traits = LAST_RESORT_TRAITS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._withheld: list[tuple[Origin, Any]] = []  # until a row shows that the file is no data set

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with RowBuffer(batch) as rows:
            for line, text in chunk.lines.matching(self.signature):
                if len(self._withheld) > _MOST_WITHHELD:
                    break
                self._read_line(line, text, rows)
        return False

    def is_whole(self, line: str) -> bool:
        return has_json_object(line) or bool(_FLAT_DICT.search(line))

    def _read_line(self, line: int, text: str, rows: RowBuffer) -> None:
        lead, _, _ = text.partition("{")
        heading = without_prefix(lead).strip()
        if _CODE_OR_SETTINGS.search(heading[-LONGEST_LEAD:]):
            return
        position = position_in(heading[-LONGEST_LEAD:])
        try:
            for row in _objects_in(text):
                origin = Origin(line, worker=rank_in(lead[:LONGEST_LEAD]) or 0)
                origin.set_time(last_stamp(lead[:LONGEST_LEAD]), rows.batch)
                self._read_row(origin, position | row, has_heading=bool(heading), rows=rows)
        except MalformedError as error:
            # After a heading, a brace may begin anything. There it is a record only among others.
            if not heading or rows.batch.records:
                rows.batch.reject(line, str(error), text)

    def _read_row(self, origin: Origin, row: dict[str, Any], has_heading: bool, rows: RowBuffer) -> None:
        keys = [name for name, value in flattened("", row) if number_of(value) is not None]
        if not is_of_training(keys) or _are_settings(keys):
            return
        if has_heading and not any(map(names.is_result, keys)):
            return
        # Rows of settings or of a data set are alone in their file. A job's output has more to show that it is one.
        is_certain = self.asked_for or rows.batch.records or is_named_like_a_log(self.name)
        if not is_certain and (reason := reason_to_withhold(keys)):
            self._withheld.append((origin, row))
            if len(self._withheld) >= _FEWEST_ROWS_OF_A_TABLE:
                rows.batch.withheld = reason
            return
        for earlier_origin, earlier_row in self._withheld:
            add_row(rows, earlier_origin, earlier_row)
        self._withheld = []
        has_position = any(role_of(key) in POSITION_ROLES for key in keys)
        add_row(rows, origin, row, Level.UNPLACED if has_heading and not has_position else None)


def _are_settings(keys: list[str]) -> bool:
    """Whether these are a script's arguments, which name the epochs to come and a loss's weight."""
    has_seed_and_batch_size = any("seed" in key for key in keys) and any("batch_size" in key for key in keys)
    return has_seed_and_batch_size and names.usual_training_loss(keys) is None


def _objects_in(text: str) -> Iterator[Any]:
    """A line's flat Python dict, or its JSON objects: ranks that write at once leave several."""
    start = text.find("{")
    if text.startswith("{'", start):
        if _FLAT_DICT.match(text, start):
            # The dict's words too, since one may say that this is an evaluation.
            yield dict(_WORD_IN_DICT.findall(text)) | numbers_in_dict(text)
        return
    while start >= 0:
        value, end = json_at(text, start)
        yield value
        start = text.find('{"', end)
