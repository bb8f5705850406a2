"""Collects records one by one, for the readers that work line by line."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

from parsers.core.readers.batch import Batch
from parsers.core.readers.numbers import number_of
from parsers.training import limits
from parsers.training.records import EVENTS, POINTS, SETTINGS, Event, Level
from parsers.training.records.values import flattened, storable

IMPOSSIBLE_TIME = "the time stamp is impossible; the record is kept without it"


def is_possible(time_s: Any) -> Any:
    """For one time or an array. MLPerf's headers have the time 0, which stands for none."""
    return (time_s >= 0) & (time_s < limits.LATEST_TIME)


@dataclass(slots=True)
class Place:
    """Where in a run something was logged."""

    line: int
    worker: int = 0
    epoch: float = nan
    step: float = nan
    time_s: float = nan
    level: Level = Level.STEP


class Entries:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._points: list[tuple[Any, ...]] = []
        self._events: list[dict[str, Any]] = []
        self._settings: list[dict[str, Any]] = []

    def stamp(self, at: Place, time_s: float | None) -> None:
        """Give the place its Unix time, if that can be one."""
        if time_s and is_possible(time_s):
            at.time_s = time_s
        elif time_s and not isnan(time_s):
            self.batch.report(at.line, IMPOSSIBLE_TIME)

    def numbers(self, at: Place, values: Mapping[str, float]) -> None:
        place = (at.line, at.worker, at.epoch, at.step, at.time_s, int(at.level))
        self._points += [(*place, storable(metric), value) for metric, value in values.items()]

    def numbers_within(self, at: Place, value: object) -> None:
        """Every number in a value, however nested."""
        leaves = flattened("", value, lists=True)
        self.numbers(at, {metric: number for metric, leaf in leaves if (number := number_of(leaf)) is not None})

    def settings(self, line: int, name: str, value: object) -> None:
        for key, leaf in flattened(name, value):
            text = leaf if isinstance(leaf, str) else json.dumps(leaf, ensure_ascii=False)
            known = None if leaf is None else storable(text, limits.SETTING_CHARACTERS)
            self._settings.append({"line": line, "key": storable(key), "value": known})

    def event(self, at: Place, event: Event, name: str = "", **details: object) -> None:
        place = {"line": at.line, "worker": at.worker, "epoch": at.epoch, "time_s": at.time_s}
        self._events.append({**place, "event": str(event), "name": storable(str(name)), **details})

    def __enter__(self) -> "Entries":
        return self

    def __exit__(self, *_: object) -> None:
        if self._points:
            self.batch.add(POINTS, **dict(zip(POINTS.schema.names, zip(*self._points, strict=True), strict=True)))
        self.batch.add_rows(EVENTS, self._events)
        self.batch.add_rows(SETTINGS, self._settings)
