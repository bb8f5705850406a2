"""dllogger's stdout form: `DLL <time> - <step> <name> : <value> <unit> ...`."""

import re
from collections.abc import Iterator

from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import NUMERAL, leading_number
from parsers.core.readers.prefixes import without_prefix
from parsers.core.readers.times import STAMP, last_stamp
from parsers.training.readers.dllogger.steps import PARAMETER, STEP_WORDS, announce, locate
from parsers.training.records import Level
from parsers.training.records.adding import Entries, Place
from parsers.training.records.base_readers import LineReader
from parsers.training.records.values import MalformedError

_HEADING = re.compile(rf"DLLL?\s+(?P<stamp>{STAMP})\S*\s+-\s*")
_STEP_FORMS = (
    PARAMETER,
    r"[(\[](?P<tuple>[^()\[\]]*)[)\]]",
    rf"(?:{STEP_WORDS.pattern}[ |]*)+",
    r"\d+(?:\.\d+)?(?= )",
    "Summary:?",
    "",
)
_STEP = re.compile("|".join(_STEP_FORMS), re.IGNORECASE)
_VALUE_THEN_NAME = re.compile(r"(?P<value>\S+(?: \([^()]*\))?)(?: \S+(?= \S))? (?P<name>.+)")
_CELL = re.compile(rf"(?P<name>.*?)(?<!\S)(?P<value>{NUMERAL})(?:\s+(?P<unit>\S+).*)?")
_MOST_CONTINUED_LINES = 200


class DlloggerStdout(LineReader):
    format = "dllogger stdout"
    signature = rf"DLLL?\s+{STAMP}\S*\s+-"
    token = re.compile(signature)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._unclosed: tuple[int, str] | None = None  # settings whose last value goes on in the next line

    def is_closed(self, body: str) -> bool:
        return False  # any number of further values could follow

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        with Entries(batch) as entries:
            wanted = self._unclosed or chunk.has(f"- {PARAMETER}")
            for line, text in chunk.lines if wanted else chunk.lines.matching(self.signature):
                self._read_line(line, text, entries)
        return False

    def finish(self, batch: Batch) -> None:
        with Entries(batch) as entries:
            self._close_settings(entries)

    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        self._close_settings(entries)
        heading = _HEADING.match(body)
        step = heading and _STEP.match(body, heading.end())
        if not heading or not step:
            raise MalformedError("expected a time and a step")
        rest = body[step.end() :]
        entries.batch.records += 1
        entries.stamp(at, last_stamp(heading["stamp"]))
        if step[0] == PARAMETER:
            self._continue_settings(at.line, rest, entries)
            announce(at, dict(_groups(rest)), entries)
            return
        locate(at, step[0] if step["tuple"] is None else step["tuple"].replace(",", " ").split())
        values = _groups(rest) if " : " in rest else _cells(at, rest)
        numbers = {name: number for name, text in values if (number := leading_number(text)) is not None}
        entries.numbers(at, numbers)
        if numbers:
            announce(at, (), entries)

    def read_other(self, line: int, text: str, entries: Entries) -> None:
        if self._unclosed:
            first, so_far = self._unclosed
            if line - first > _MOST_CONTINUED_LINES:
                self._close_settings(entries)
            else:
                self._continue_settings(first, f"{so_far} {without_prefix(text).strip()}", entries)

    def _continue_settings(self, line: int, text: str, entries: Entries) -> None:
        """A value such as a printed model spans lines, and shows it by its open brackets."""
        self._unclosed = line, text
        if sum(map(text.count, "([{")) <= sum(map(text.count, ")]}")):
            self._close_settings(entries)

    def _close_settings(self, entries: Entries) -> None:
        if self._unclosed:
            (line, text), self._unclosed = self._unclosed, None
            for key, value in _groups(text, units=False):
                entries.settings(line, key, None if value == "None" else value)


def _groups(text: str, units: bool = True) -> Iterator[tuple[str, str]]:
    """An empty unit leaves two spaces before the next name. Otherwise the unit is the one word after the value."""
    name, *rest = f"{text} ".split(" : ")
    for between in rest[:-1]:
        value, gap, following = between.strip().rpartition("  ")
        if not gap:
            found = _VALUE_THEN_NAME.fullmatch(following) if units else None
            value, following = found.group("value", "name") if found else following.rpartition(" ")[::2]
        yield name.strip(), value.strip()
        name = following
    if rest:
        yield name.strip(), rest[-1].strip()


def _cells(at: Place, text: str) -> Iterator[tuple[str, str]]:
    """The speech models' own layout: `avg val | loss 40.97 | 5730.98 frames/s | took 24.54 s`."""
    stage = ""
    for cell in text.split("|") if "|" in text else ():
        if found := _CELL.fullmatch(cell.strip()):
            if name := found["name"].strip() or found["unit"]:
                yield f"{stage} {name}".strip(), found["value"]
        elif cell.strip() and not any(map(str.isdigit, cell)):
            stage, at.level = cell.strip(), Level.EPOCH
