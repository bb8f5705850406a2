"""The Hugging Face Trainer's trainer_state.json. Its entries are decoded one by one, so damage costs only its own."""

import re

from parsers.core.limits import MB
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import json_at, json_object
from parsers.core.readers.line_reader import MalformedError, RowBuffer
from parsers.core.sources.stream import Stream
from parsers.training import limits
from parsers.training.readers.trainer.entries import TRAINER_TRAITS, add_entry
from parsers.training.records import Event, Outcome
from parsers.training.records.adding import Origin, add_event, add_format_traits, add_settings
from parsers.training.records.values import as_step

_HISTORY = r'"log_history"\s*:\s*\['
_START_OF_ENTRY = re.compile(r"[^\s,]")
_END_OF_ENTRY = re.compile(r"\}\s*(?:,\s*)?(?=[{\]])")
_LONGEST_ENTRY = MB  # characters, for one whose end is not evident
_LONGEST_QUOTE = 400  # characters, before the indentation is removed
_CUT = "ends before its JSON does; the entries up to there were read. Is it still being written?"


class TrainerState(FileReader):
    format = "trainer_state.json"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        is_object = head.lstrip().startswith(b"{")
        return 1.0 if is_object and re.search(_HISTORY.encode(), head) else 0.0

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = stream.read(limits.TRAINER_STATE_BYTES).decode(errors="replace")
        if stream.read(1):
            batch.report(None, f"longer than the limit of {limits.TRAINER_STATE_BYTES // MB} MB; the rest is left out")
        history = re.search(_HISTORY, text)
        if not history:
            raise NotThisFormatError
        add_format_traits(batch, TRAINER_TRAITS)
        with RowBuffer(batch) as rows:
            history_end = _read_history(text, history.end(), stream, rows)
            end_line = text.count("\n", 0, history_end) + 1
            state = _state_around_history(text[: history.end()], text[history_end:], end_line, batch)
            _add_state_as_settings(state, text, rows)
            max_steps = as_step(state.get("max_steps"))
            if max_steps > 0 and as_step(state.get("global_step")) >= max_steps:
                add_event(rows, Origin(end_line), Event.END, Outcome.SUCCESS)


class _LineCounter:
    """Finds the line numbers of ever later offsets in a text, without counting from its start each time."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.offset = 0
        self.line = 1

    def move_to(self, offset: int) -> None:
        self.line += self._text.count("\n", self.offset, offset)
        self.offset = offset


def _read_history(text: str, offset: int, stream: Stream, rows: RowBuffer) -> int:
    """Adds the entries from `offset` on, and returns the offset at which their list ends."""
    counter = _LineCounter(text)
    while found := _START_OF_ENTRY.search(text, offset):
        start = found.start()
        if text[start] == "]":
            return start
        counter.move_to(start)
        stream.monitor.advance()
        end = _END_OF_ENTRY.search(text, start)
        likely_end = end.end() if end else len(text)
        try:
            entry, offset = _entry_at(text, start, likely_end)
        except MalformedError as error:
            quote = " ".join(text[start : start + _LONGEST_QUOTE].split())
            rows.batch.reject(counter.line, str(error), quote)
            offset = likely_end
        else:
            add_entry(rows, Origin(counter.line), entry)
    return len(text)


def _entry_at(text: str, start: int, likely_end: int) -> tuple[dict[str, object], int]:
    """The entry that begins at `start`, and the offset after it."""
    # It is decoded from its own text, since a JSON error counts the lines of all that precedes it.
    own_text = text[start:likely_end]
    if own_text.count("[") > own_text.count("]"):
        # A list of objects within the entry looked like its end.
        own_text = text[start : start + _LONGEST_ENTRY]
    entry, length = json_at(own_text)
    if not isinstance(entry, dict):
        raise MalformedError("expected a JSON object")
    return entry, start + length


def _state_around_history(before: str, after: str, end_line: int, batch: Batch) -> dict[str, object]:
    """The file's object with an empty history. If that is damaged, the part before the history, or nothing."""
    try:
        return json_object(before + after)
    except MalformedError as error:
        is_cut = not after.rstrip().endswith("}")
        batch.report(end_line, _CUT if is_cut else str(error))
    try:
        return json_object(before + "]}")
    except MalformedError:
        return {}


def _add_state_as_settings(state: dict[str, object], text: str, rows: RowBuffer) -> None:
    counter = _LineCounter(text)
    for key, value in state.items():
        offset = text.find(f'"{key}"', counter.offset)
        if offset >= 0:
            counter.move_to(offset)
        if key != "log_history":
            add_settings(rows, counter.line, key, value)
