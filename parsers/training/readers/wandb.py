"""Weights & Biases' run files: history, configuration, console and exit code."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from parsers.core.readers.base import RecordReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.lines import Chunk
from parsers.core.readers.protobufs import text_of
from parsers.core.readers.wandb_file import CUT, DAMAGED, MAGIC, Entry, WandbEntries, values_in
from parsers.training import limits
from parsers.training.readers.job_output.messages import Message
from parsers.training.readers.job_output.reader import JobOutput
from parsers.training.records import Event, FormatTraits, Level, Outcome
from parsers.training.records.adding import Origin, add_event, add_format_traits, add_points, add_settings
from parsers.training.records.faults import Cause
from parsers.training.records.trackers import GPU_USE, WANDB, level_of

# The better first. W&B's own `_step` often just counts calls.
_STEPS = (
    "train/global_step",
    "trainer/global_step",
    "training/global_step",
    "global_step",
    "iter",
    "iteration",
    "step",
)
_INTERRUPTED = 255  # the exit code that W&B records for Ctrl+C
_LARGEST_NUMBER = 1e308


class RunFile(RecordReader):
    format = WANDB

    def __init__(self, name: str = "") -> None:
        super().__init__(name)
        self._entries = WandbEntries()
        self._output = JobOutput(name)
        self._exit_code: int | None = None
        self._history_line = 0
        self._step_name: str | None = None
        self._step = np.nan  # the last under that name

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
        add_format_traits(batch, FormatTraits())
        if self._entries.is_cut and not growing:
            batch.reject(self._entries.count + 1, CUT)

    def _read(self, entries: Iterator[Entry], batch: Batch) -> None:
        console: list[Entry] = []
        with RowBuffer(batch) as rows:
            for entry in entries:
                if entry.console is not None:
                    console.append(entry)
                elif entry.record is None:
                    batch.reject(entry.number, DAMAGED)
                else:
                    self._read_record(entry.number, entry.record, rows)
                    batch.records += 1
        self._read_console(console, batch)

    def _read_console(self, lines: list[Entry], batch: Batch) -> None:
        if lines:
            text = "".join(f"{line.console}\n" for line in lines)
            self._output.read(Chunk(text.encode(), np.array([line.number for line in lines])), batch)

    def _read_record(self, line: int, record: Any, rows: RowBuffer) -> None:
        if record.HasField("history"):
            # Rows that are flushed at the exit would seem to show that training outlived its last error.
            if self._exit_code is None or not self._history_line:
                self._history_line = line
            self._read_history(self._history_line, values_in(record.history.items), rows)
        elif record.HasField("stats"):
            use = {
                name: value
                for name, value in _numbers(values_in(record.stats.items)).items()
                if GPU_USE.fullmatch(name)
            }
            origin = Origin(line, level=Level.SUMMARY)
            origin.set_time(record.stats.time.seconds, rows.batch)
            add_points(rows, origin, use)
        elif record.HasField("exit"):
            self._exit_code = record.exit.code
            add_settings(rows, line, "exit_code", self._exit_code)
        else:
            for name, value in _settings_in(record).items():
                add_settings(rows, line, name, value)

    def _read_history(self, line: int, values: dict[str, Any], rows: RowBuffer) -> None:
        numbers = _numbers(values)
        origin = Origin(line, step=self._step_of(numbers))
        origin.set_time(numbers.get("_timestamp"), rows.batch)
        # Histograms, tables and media are flattened into paths, of which one ends in `_type`.
        media = tuple(name.removesuffix("_type") for name in values if name.endswith("._type"))
        metrics = [name for name in numbers if not name.startswith(("_", *media)) and name != self._step_name]
        for level in dict.fromkeys(map(level_of, metrics)):
            origin.level = level
            add_points(rows, origin, {name: numbers[name] for name in metrics if level_of(name) is level})

    def _step_of(self, numbers: dict[str, float]) -> float:
        """A row without the script's own step has that of the last row with one."""
        self._step_name = self._step_name or next((name for name in _STEPS if name in numbers), None)
        if self._step_name:
            step = self._step = numbers.get(self._step_name, self._step)
        else:
            step = numbers.get("_step", np.nan)
        return step if abs(step) <= limits.LARGEST_STEP and step.is_integer() else np.nan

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


def _numbers(values: dict[str, Any]) -> dict[str, float]:
    """Nested ones too. Old versions write what is not finite as text."""
    numbers: dict[str, float] = {}
    for name, value in values.items():
        if isinstance(value, dict) and "_type" not in value:
            numbers |= _numbers({f"{name}.{key}": inner for key, inner in value.items()})
        elif (
            type(value) is float
            or value in ("NaN", "Infinity", "-Infinity")
            or (type(value) is int and abs(value) < _LARGEST_NUMBER)
        ):
            numbers[name] = float(value)
    return numbers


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
        numbers = _numbers(values_in(record.history.items))
        return "(history) " + "  ".join(f"{name} = {value:.10g}" for name, value in numbers.items())
    if record.HasField("exit"):
        return f"(exit code {record.exit.code})"
    return "(the machine's readings)" if record.HasField("stats") else "(settings)"
