"""MLPerf's `:::MLL` (v0.6) and `:::MLLOG` (v0.7 and later). v0.5 has NVLOG's syntax, and is read with it."""

import re
from abc import abstractmethod
from math import inf, isnan, nan
from typing import Any, NamedTuple

from parsers.core.readers.json_values import flattened, has_json_object, json_object
from parsers.core.readers.line_reader import LineRecord, MalformedError, RowBuffer
from parsers.core.readers.numbers import NUMERAL, number_of
from parsers.training.records import Event, FormatTraits, Level, Outcome, names
from parsers.training.records.adding import Origin, add_event, add_points, add_settings
from parsers.training.records.base_readers import TrainingLineReader
from parsers.training.records.values import as_epoch, as_step

_STEP_KEYS = ("step_num", "step", "samples_count")
_V06_RECORD = re.compile(rf":::MLL\s+(?P<time>{NUMERAL})\s+(?P<key>[^\s:]+):\s*(?P<json>.*)", re.ASCII)


class _Decoded(NamedTuple):
    time_s: float
    key: str
    fields: dict[str, Any]  # with "value" and "metadata"


class _Mlperf(TrainingLineReader):
    traits = FormatTraits(is_mlperf=True)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._epoch = nan  # that began last
        # For each name and epoch, the line that opened the block. The epoch is text, so that NaN can be a key.
        self._open_blocks: dict[str, dict[str, int]] = {}

    @abstractmethod
    def decode(self, body: str) -> _Decoded:
        """Raises MalformedError."""

    def is_closed(self, body: str) -> bool:
        return has_json_object(body)

    def read_record(self, record: LineRecord, rows: RowBuffer) -> None:
        time_s, key, fields = self.decode(record.body)
        metadata = fields.get("metadata")
        if not isinstance(metadata, dict):
            metadata = {}
        origin = Origin.of(record)
        origin.set_time(time_s, rows.batch)
        origin.epoch = as_epoch(metadata.get("epoch_num", metadata.get("first_epoch_num")))
        origin.step = _step_in(metadata)

        block, _, edge = key.rpartition("_")
        # A key such as `opt_decay_start` is a setting.
        is_edge_of_block = block and edge in (Event.START, Event.STOP) and not names.is_hyperparameter(key)
        if not is_edge_of_block:
            self._add_value(rows, origin, key, fields.get("value"))
            return
        origin.worker = 0  # every rank may announce a block that only one closes
        if edge == Event.START:
            self._start_block(rows, origin, block)
        else:
            self._stop_block(rows, origin, block)
            if block == "run":
                add_event(rows, origin, Event.END, _outcome(metadata))

    def _start_block(self, rows: RowBuffer, origin: Origin, name: str) -> None:
        start_lines = self._open_blocks.setdefault(name, {})
        start_line = start_lines.setdefault(str(origin.epoch), origin.line)
        add_event(rows, origin, Event.START, name, block=start_line)
        if name == "epoch":
            self._epoch = origin.epoch

    def _stop_block(self, rows: RowBuffer, origin: Origin, name: str) -> None:
        """Closes the block with this epoch, or else the oldest: blocks of one name may overlap."""
        start_lines = self._open_blocks.get(name, {})
        epoch = str(origin.epoch)
        if epoch not in start_lines:
            epoch = next(iter(start_lines), "")
        add_event(rows, origin, Event.STOP, name, block=start_lines.pop(epoch, None))

    def _add_value(self, rows: RowBuffer, origin: Origin, key: str, value: object) -> None:
        """A number without a position is a setting, unless its name says otherwise."""
        has_position = not isnan(origin.epoch) or not isnan(origin.step)
        if isnan(origin.epoch):
            origin.epoch = self._epoch
        for name, leaf in flattened(key, value, lists=names.is_measured(key)):
            is_measured = has_position or names.is_measured(name) or key == "tracked_stats"
            origin.level = Level.STEP if is_measured else Level.SETTING
            number = number_of(leaf)
            if number is not None:
                add_points(rows, origin, {name: number})
            is_setting = number is None or not is_measured
            if is_setting and leaf is not None:
                add_settings(rows, origin.line, name, leaf)


class MlperfV06(_Mlperf):
    format = "MLPerf v0.6"
    signature = r":::MLL\s+[-\d]"

    def decode(self, body: str) -> _Decoded:
        found = _V06_RECORD.match(body)
        if not found:
            raise MalformedError("expected a time, a key and a JSON object")
        return _Decoded(float(found["time"]), found["key"], json_object(found["json"]))


class Mllog(_Mlperf):
    format = "MLLOG"
    signature = r":::MLLOG\s*\{"

    def decode(self, body: str) -> _Decoded:
        fields = json_object(body.removeprefix(":::MLLOG"))
        if not isinstance(fields.get("key"), str):
            raise MalformedError('the record has no "key"')
        milliseconds = number_of(fields.get("time_ms", 0))
        time_s = inf if milliseconds is None else milliseconds / 1000  # infinity is reported as impossible
        return _Decoded(time_s, fields["key"], fields)


def _step_in(metadata: dict[str, Any]) -> float:
    for key in _STEP_KEYS:
        step = as_step(metadata.get(key))
        if not isnan(step):
            return step
    return nan


def _outcome(metadata: dict[str, Any]) -> Outcome:
    status = str(metadata.get("status", "success"))
    return Outcome.SUCCESS if status.lower() == "success" else Outcome.ABORTED
