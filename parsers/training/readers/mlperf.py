"""MLPerf's `:::MLL` (v0.6) and `:::MLLOG` (v0.7 and later). v0.5 is in nvlog.py."""

import re
from abc import abstractmethod
from math import inf, isnan, nan
from typing import Any

from parsers.core.readers.numbers import NUMERAL, number_of
from parsers.training.records import Event, Level, Outcome, names
from parsers.training.records.adding import Entries, Place
from parsers.training.records.base_readers import LineReader
from parsers.training.records.values import MalformedError, as_epoch, as_step, flattened, has_json_object, json_object

_STEP_KEYS = ("step_num", "step", "samples_count")
_V06_RECORD = re.compile(rf":::MLL\s+(?P<time>{NUMERAL})\s+(?P<key>[^\s:]+):\s*(?P<json>.*)", re.ASCII)


class _Mlperf(LineReader):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._epoch = nan
        self._open_blocks: dict[str, dict[str, int]] = {}

    @abstractmethod
    def decode(self, body: str) -> tuple[float | None, str, dict[str, Any]]:
        """The time in seconds, the key, and the object with `value` and `metadata`."""

    def is_closed(self, body: str) -> bool:
        return has_json_object(body)

    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        time_s, key, record = self.decode(body)
        metadata = record["metadata"] if isinstance(record.get("metadata"), dict) else {}
        entries.batch.records += 1
        entries.stamp(at, time_s)
        at.epoch = as_epoch(metadata.get("epoch_num", metadata.get("first_epoch_num")))
        at.step = next((step for name in _STEP_KEYS if not isnan(step := as_step(metadata.get(name)))), nan)
        name, _, edge = key.rpartition("_")
        # A key such as `opt_decay_start` is a setting.
        if name and edge in (Event.START, Event.STOP) and not names.is_hyperparameter(key):
            self._read_edge(at, name, edge, metadata, entries)
        else:
            self._read_value(at, key, record.get("value"), entries)

    def _read_edge(self, at: Place, name: str, edge: str, metadata: dict[str, Any], entries: Entries) -> None:
        """Blocks overlap, so a stop belongs to the start with its epoch, or else to the oldest."""
        at.worker = 0  # every rank may announce a block that only one closes
        opened = self._open_blocks.setdefault(name, {})
        if edge == Event.START:
            entries.event(at, Event.START, name, block=opened.setdefault(str(at.epoch), at.line))
            if name == "epoch":
                self._epoch = at.epoch
        else:
            label = str(at.epoch) if str(at.epoch) in opened else next(iter(opened), "")
            entries.event(at, Event.STOP, name, block=opened.pop(label, None))
            if name == "run":
                succeeded = str(metadata.get("status", "success")).lower() == "success"
                entries.event(at, Event.END, Outcome.SUCCESS if succeeded else Outcome.ABORTED)

    def _read_value(self, at: Place, key: str, value: object, entries: Entries) -> None:
        positioned = not (isnan(at.epoch) and isnan(at.step))
        if isnan(at.epoch):
            at.epoch = self._epoch
        for name, leaf in flattened(key, value, lists=names.is_measured(key)):
            measured = positioned or names.is_measured(name) or key == "tracked_stats"
            at.level = Level.STEP if measured else Level.SETTING
            if (number := number_of(leaf)) is not None:
                entries.numbers(at, {name: number})
            if leaf is not None and (number is None or not measured):
                entries.settings(at.line, name, leaf)


class MlperfV06(_Mlperf):
    format = "MLPerf v0.6"
    signature = r":::MLL\s+[-\d]"
    token = re.compile(signature)

    def decode(self, body: str) -> tuple[float | None, str, dict[str, Any]]:
        if not (found := _V06_RECORD.match(body)):
            raise MalformedError("expected a time, a key and a JSON object")
        return float(found["time"]), found["key"], json_object(found["json"])


class Mllog(_Mlperf):
    format = "MLLOG"
    signature = r":::MLLOG\s*\{"
    token = re.compile(signature)

    def decode(self, body: str) -> tuple[float | None, str, dict[str, Any]]:
        record = json_object(body.removeprefix(":::MLLOG"))
        if not isinstance(record.get("key"), str):
            raise MalformedError('the record has no "key"')
        milliseconds = number_of(record.get("time_ms", 0))
        return inf if milliseconds is None else milliseconds / 1000, record["key"], record
