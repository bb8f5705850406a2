"""dllogger's stdout form: `DLL <time> - <step> <name> : <value> <unit> ...`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import LineRecord, MalformedError, RowBuffer
from parsers.core.readers.lines import Chunk, Lines
from parsers.core.readers.numbers import NUMERAL
from parsers.core.readers.prefixes import without_prefix
from parsers.core.readers.times import STAMP, last_stamp
from parsers.training.readers.dllogger.steps import PARAMETER, STEP_WORDS, add_implied_event, set_position
from parsers.training.records import Level
from parsers.training.records.adding import Origin, add_points, add_settings
from parsers.training.records.base_readers import TrainingLineReader
from parsers.training.records.values import leading_numbers

_HEADING = re.compile(rf"DLLL?\s+(?P<stamp>{STAMP})\S*\s+-\s*")
_STEP_FORMS = (
    PARAMETER,
    r"[(\[](?P<tuple>[^()\[\]]*)[)\]]",  # (2, 5)
    rf"(?:{STEP_WORDS.pattern}[ |]*)+",  # Epoch: 2 Iteration: 5
    r"\d+(?:\.\d+)?(?= )",
    "Summary:?",
    "",
)
_STEP = re.compile("|".join(_STEP_FORMS), re.IGNORECASE)
_VALUE_UNIT_NAME = re.compile(r"(?P<value>\S+(?: \([^()]*\))?)(?: \S+(?= \S))? (?P<name>.+)")
_CELL = re.compile(rf"(?P<name>.*?)(?<!\S)(?P<value>{NUMERAL})(?:\s+(?P<unit>\S+).*)?")
_MOST_CONTINUED_LINES = 200


class _OpenSettings(NamedTuple):
    """A record of settings whose last value goes on in the next line."""

    first_line: int
    text: str


class DlloggerStdout(TrainingLineReader):
    """No record of this format is closed, since any number of further values could follow."""

    format = "dllogger stdout"
    signature = rf"DLLL?\s+{STAMP}\S*\s+-"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._open_settings: _OpenSettings | None = None

    def lines_to_read(self, chunk: Chunk) -> Lines:
        """All lines where there are settings, since those that continue a value have no signature."""
        if self._open_settings or chunk.has(f"- {PARAMETER}"):
            return chunk.lines
        return super().lines_to_read(chunk)

    def read_record(self, record: LineRecord, rows: RowBuffer) -> None:
        self._close_settings(rows)
        heading = _HEADING.match(record.body)
        step = _STEP.match(record.body, heading.end()) if heading else None
        if not heading or not step:
            raise MalformedError("expected a time and a step")
        origin = Origin.of(record)
        origin.set_time(last_stamp(heading["stamp"]), rows.batch)
        after_step = record.body[step.end() :]
        if step[0] == PARAMETER:
            self._take_settings(record.line, after_step, rows)
            add_implied_event(rows, origin, dict(_names_and_values(after_step)))
            return

        if step["tuple"] is None:
            set_position(origin, step[0])
        else:
            set_position(origin, step["tuple"].replace(",", " ").split())
        values = _names_and_values(after_step) if " : " in after_step else _values_in_cells(after_step, origin)
        numbers = leading_numbers(values)
        if numbers:
            add_points(rows, origin, numbers)
            add_implied_event(rows, origin)

    def read_other(self, line: int, text: str, rows: RowBuffer) -> None:
        if not self._open_settings:
            return
        first_line, so_far = self._open_settings
        if line - first_line > _MOST_CONTINUED_LINES:
            self._close_settings(rows)
        else:
            self._take_settings(first_line, f"{so_far} {without_prefix(text).strip()}", rows)

    def finish(self, batch: Batch) -> None:
        super().finish(batch)
        with RowBuffer(batch) as rows:
            self._close_settings(rows)

    def _take_settings(self, first_line: int, text: str, rows: RowBuffer) -> None:
        """Adds the settings, or waits while brackets are open: a value such as a printed model spans lines."""
        self._open_settings = _OpenSettings(first_line, text)
        opened = sum(text.count(bracket) for bracket in "([{")
        closed = sum(text.count(bracket) for bracket in ")]}")
        if opened <= closed:
            self._close_settings(rows)

    def _close_settings(self, rows: RowBuffer) -> None:
        if not self._open_settings:
            return
        first_line, text = self._open_settings
        self._open_settings = None
        for key, value in _names_and_values(text, with_units=False):
            add_settings(rows, first_line, key, None if value == "None" else value)


def _names_and_values(text: str, with_units: bool = True) -> Iterator[tuple[str, str]]:
    """The pairs in `loss : 6.87  ips : 3 img/s lr : 0.01`."""
    name, *after_colons = f"{text} ".split(" : ")
    if not after_colons:
        return
    for between_colons in after_colons[:-1]:
        value, next_name = _value_and_next_name(between_colons.strip(), with_units)
        yield name.strip(), value.strip()
        name = next_name
    yield name.strip(), after_colons[-1].strip()


def _value_and_next_name(text: str, with_units: bool) -> tuple[str, str]:
    # An empty unit leaves two spaces before the next name.
    value, two_spaces, name = text.rpartition("  ")
    if two_spaces:
        return value, name
    # Otherwise the unit is the one word after the value.
    found = _VALUE_UNIT_NAME.fullmatch(text) if with_units else None
    if found:
        return found["value"], found["name"]
    value, _, name = text.rpartition(" ")
    return value, name


def _values_in_cells(text: str, origin: Origin) -> list[tuple[str, str]]:
    """The pairs in the speech models' own layout: `avg val | loss 40.97 | 5730.98 frames/s | took 24.54 s`.

    A cell without digits names a stage. The values are then those of a whole epoch, which is set in `origin`.
    """
    if "|" not in text:
        return []
    stage = ""
    pairs = []
    for cell in map(str.strip, text.split("|")):
        if found := _CELL.fullmatch(cell):
            name = found["name"].strip() or found["unit"]
            if name:
                pairs.append((f"{stage} {name}".strip(), found["value"]))
        elif cell and not any(map(str.isdigit, cell)):
            stage = cell
            origin.level = Level.EPOCH
    return pairs
