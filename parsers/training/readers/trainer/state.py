"""The Hugging Face Trainer's trainer_state.json. Its entries are decoded one by one, so damage costs only its own."""

import re
from contextlib import suppress

from parsers.core.limits import MB
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.training import limits
from parsers.training.readers.trainer.entries import add_entry
from parsers.training.records import Event, Outcome
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import MalformedError, as_step, json_at, json_object

_HISTORY = r'"log_history"\s*:\s*\['
_NEXT_ITEM = re.compile(r"[\s,]*")
_AFTER_DAMAGE = re.compile(r"\}\s*(?:,\s*)?(?=[{\]])")
_CUT = "ends before its JSON does; the entries up to there were read. Is it still being written?"


class TrainerState(FileReader):
    format = "trainer_state.json"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head.lstrip().startswith(b"{") and bool(re.search(_HISTORY.encode(), head)))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = stream.read(limits.TRAINER_STATE_BYTES).decode(errors="replace")
        if stream.read(1):
            batch.report(None, f"longer than the limit of {limits.TRAINER_STATE_BYTES // MB} MB; the rest is left out")
        if not (history := re.search(_HISTORY, text)):
            raise NotThisFormatError
        with Entries(batch) as entries:
            end = _read_history(text, history.end(), stream, entries)
            last_line = text.count("\n", 0, end) + 1
            try:
                state = json_object(text[: history.end()] + text[end:])
            except MalformedError as error:
                batch.report(last_line, str(error) if text[end:].rstrip().endswith("}") else _CUT)
                state = {}
                with suppress(MalformedError):
                    state = json_object(text[: history.end()] + "]}")
            _add_state(state, text, entries)
            if as_step(state.get("global_step")) >= as_step(state.get("max_steps")) > 0:
                entries.event(Place(last_line), Event.END, Outcome.SUCCESS)


def _read_history(text: str, position: int, stream: Stream, entries: Entries) -> int:
    """Returns where the list ends."""
    line, counted = 1, 0
    while gap := _NEXT_ITEM.match(text, position):
        start = gap.end()
        if text[start : start + 1] in ("", "]"):
            return start
        line, counted = line + text.count("\n", counted, start), start
        stream.monitor.advance()
        # An entry is decoded from its own text: a JSON error counts the lines of all that precedes it.
        boundary = _AFTER_DAMAGE.search(text, start)
        position = boundary.end() if boundary else len(text)
        try:
            entry, length = _entry(text, start, position)
        except MalformedError as error:
            entries.batch.reject(line, str(error), " ".join(text[start : start + 400].split()))
        else:
            add_entry(Place(line), entry, entries)
            position = start + length
    return position


def _entry(text: str, start: int, likely_end: int) -> tuple[dict[str, object], int]:
    own = text[start:likely_end]
    # A list of objects within an entry looks like its end.
    entry, length = json_at(text[start : start + MB] if own.count("[") > own.count("]") else own)
    if not isinstance(entry, dict):
        raise MalformedError("expected a JSON object")
    return entry, length


def _add_state(state: dict[str, object], text: str, entries: Entries) -> None:
    lines = {}
    line, counted = 1, 0
    for key in state:
        if (found := text.find(f'"{key}"', counted)) >= 0:
            line, counted = line + text.count("\n", counted, found), found
        lines[key] = line
    for key, value in state.items():
        if key != "log_history":
            entries.settings(lines[key], key, value)
