"""A run's history, configuration, console and exit code."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from parsers.core.readers.base import CUT_RECORD, DAMAGED_RECORD, RecordReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import number_of
from parsers.core.readers.protobufs import text_of
from parsers.core.readers.wandb_file import MAGIC, Entry, WandbEntries, values_in
from parsers.training.readers.job_output.messages import Message
from parsers.training.readers.job_output.reader import JobOutput
from parsers.training.readers.wandb.history import History, numbers_in
from parsers.training.records import Event, FormatTraits, Outcome
from parsers.training.records.adding import Origin, add_event, add_format_traits, add_settings
from parsers.training.records.faults import Cause
from parsers.training.records.trackers import WANDB

_INTERRUPTED = 255  # the exit code that W&B records for Ctrl+C


class RunFile(RecordReader):
    format = WANDB

    def __init__(self, name: str = "") -> None:
        super().__init__(name)
        self._entries = WandbEntries()
        self._output = JobOutput(name)
        self._exit_code: int | None = None
        self._history_line = 0
        self._history = History()

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head.startswith(MAGIC))

    def feed(self, block: bytes, batch: Batch) -> None:
        self._read(self._entries.feed(block), batch)

    def finish(self, batch: Batch, growing: bool) -> None:
        self._read(self._entries.flush(), batch)
        if self._exit_code is not None:
            self._add_exit(self._exit_code, batch)
        self._output.finish(batch)
        self._history.fill(batch)
        add_format_traits(batch, FormatTraits())
        if self._entries.is_cut and not growing:
            batch.reject(self._entries.count + 1, CUT_RECORD)

    def _read(self, entries: Iterator[Entry], batch: Batch) -> None:
        console: list[Entry] = []
        with RowBuffer(batch) as rows, RowBuffer(self._history.points) as points:
            for entry in entries:
                if entry.console is not None:
                    console.append(entry)
                elif entry.record is None:
                    batch.reject(entry.number, DAMAGED_RECORD)
                else:
                    self._read_record(entry.number, entry.record, rows, points)
                    batch.records += 1
        self._read_console(console, batch)

    def _read_console(self, lines: list[Entry], batch: Batch) -> None:
        if lines:
            text = "".join(f"{line.console}\n" for line in lines)
            self._output.read(Chunk(text.encode(), np.array([line.number for line in lines])), batch)

    def _read_record(self, line: int, record: Any, rows: RowBuffer, points: RowBuffer) -> None:
        if record.HasField("history"):
            # Rows that are flushed at the exit would seem to show that training outlived its last error.
            if self._exit_code is None or not self._history_line:
                self._history_line = line
            origin, values = Origin(self._history_line), values_in(record.history.items)
            origin.set_time(number_of(values.get("_timestamp")), rows.batch)
            self._history.add_row(origin, values, points)
        elif record.HasField("stats"):
            origin = Origin(line)
            origin.set_time(record.stats.time.seconds, rows.batch)
            self._history.add_readings(origin, values_in(record.stats.items), points)
        elif record.HasField("exit"):
            self._exit_code = record.exit.code
            add_settings(rows, line, "exit_code", self._exit_code)
        else:
            for name, value in _settings_in(record).items():
                add_settings(rows, line, name, value)

    def _add_exit(self, code: int, batch: Batch) -> None:
        line = self._entries.count
        if code:
            cause = Cause.INTERRUPT if code == _INTERRUPTED else Cause.EXIT
            self._output.read_exit(line, Message(cause, f"the process exited with code {code}", from_launcher=True))
        else:
            with RowBuffer(batch) as rows:
                add_event(rows, Origin(line), Event.END, Outcome.SUCCESS)

    @classmethod
    def as_text(cls, blocks: Iterable[bytes]) -> Iterator[str]:
        entries = WandbEntries()
        for block in blocks:
            yield from map(_in_words, entries.feed(block))
        yield from map(_in_words, entries.flush())


def _settings_in(record: Any) -> dict[str, Any]:
    """Without W&B's own, which describe the machine."""
    names = {"wandb_project": record.run.project, "wandb_name": record.run.name}
    config = values_in([*record.run.config.items, *record.config.items])
    settings = {key: text_of(name) for key, name in names.items() if name}
    return settings | {key: value for key, value in config.items() if not key.startswith("_wandb")}


def _in_words(entry: Entry) -> str:
    record = entry.record
    if record is None:
        return "(damaged)" if entry.console is None else entry.console
    if record.HasField("history"):
        numbers = numbers_in(values_in(record.history.items))
        return "(history) " + "  ".join(f"{name} = {value:.10g}" for name, value in numbers.items())
    if record.HasField("exit"):
        return f"(exit code {record.exit.code})"
    return "(the machine's readings)" if record.HasField("stats") else "(settings)"
