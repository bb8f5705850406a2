"""Adds points, settings and events one by one, for the readers that work record by record."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from math import isnan, nan
from typing import Any

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import flattened, storable
from parsers.core.readers.line_reader import LineRecord, RowBuffer
from parsers.core.readers.numbers import number_of
from parsers.core.secrets import HIDDEN, is_secret, without_secrets
from parsers.training import limits
from parsers.training.records import EVENTS, FORMATS, POINTS, SETTINGS, Event, FileTrait, FormatTraits, Level

IMPOSSIBLE_TIME = "the time stamp is impossible; the record is kept without it"


def is_possible_time(time_s: Any) -> Any:
    """Whether one Unix time, or each in an array, can be that of a record."""
    return (time_s >= 0) & (time_s < limits.LATEST_TIME)


@dataclass(slots=True)
class Origin:
    """Where in a run something was logged. A reader fills in what the record shows."""

    line: int
    worker: int = 0
    epoch: float = nan
    step: float = nan
    time_s: float = nan
    level: Level = Level.STEP

    @classmethod
    def of(cls, record: LineRecord) -> "Origin":
        return cls(record.line, worker=record.rank or 0)

    def set_time(self, time_s: float | None, batch: Batch) -> None:
        """Takes a Unix time, or reports that it is impossible. MLPerf's headers have the time 0, which means none."""
        if not time_s or isnan(time_s):
            return
        if is_possible_time(time_s):
            self.time_s = time_s
        else:
            batch.report(self.line, IMPOSSIBLE_TIME)


def add_points(rows: RowBuffer, origin: Origin, values: Mapping[str, float]) -> None:
    """Adds a point for each metric."""
    # In the order of the fields of POINTS.
    shared = (origin.line, origin.worker, origin.epoch, origin.step, origin.time_s, int(origin.level))
    points = [(*shared, storable(metric, limits.NAME_CHARACTERS), value) for metric, value in values.items()]
    rows.add_tuples(POINTS, points)


def add_point_columns(batch: Batch, metrics: list[str], values: Array, worker: int, **origins: Array) -> None:
    """Adds a row of `values` for each record. `origins` are the records' line, step and time, and perhaps epoch."""
    names = pa.array([storable(metric, limits.NAME_CHARACTERS) for metric in metrics]).dictionary_encode()
    columns = {"epoch": nan} | {name: np.repeat(column, len(metrics)) for name, column in origins.items()}
    metric = names.take(np.tile(np.arange(len(metrics), dtype=np.int32), len(values)))
    batch.add(POINTS, worker=worker, level=int(Level.STEP), metric=metric, value=values.ravel(), **columns)
    batch.records += len(values)


def add_nested_points(rows: RowBuffer, origin: Origin, value: object) -> None:
    """Adds a point for every number in a value, however nested."""
    numbers = {}
    for metric, leaf in flattened("", value, lists=True):
        number = number_of(leaf)
        if number is not None:
            numbers[metric] = number
    add_points(rows, origin, numbers)


def add_settings(rows: RowBuffer, line: int, name: str, value: object) -> None:
    """Adds one setting or, for an object, one for each value in it."""
    for key, leaf in flattened(name, value):
        rows.add(
            SETTINGS,
            line=line,
            key=storable(key, limits.NAME_CHARACTERS),
            value=HIDDEN if leaf and is_secret(key) else _setting_as_text(leaf),
        )


def _setting_as_text(value: object) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return without_secrets(storable(text, limits.SETTING_CHARACTERS))


def add_event(rows: RowBuffer, origin: Origin, event: Event, name: str = "", **details: object) -> None:
    """`details` are the further fields of EVENTS."""
    rows.add(
        EVENTS,
        line=origin.line,
        worker=origin.worker,
        epoch=origin.epoch,
        time_s=origin.time_s,
        event=str(event),
        name=storable(str(name), limits.NAME_CHARACTERS),
        **details,
    )


def add_file_trait(batch: Batch, trait: FileTrait) -> None:
    with RowBuffer(batch) as rows:
        add_event(rows, Origin(line=0), Event.TRAIT, trait)


def add_format_traits(batch: Batch, traits: FormatTraits) -> None:
    batch.add_table(FORMATS, _as_table(traits))


@cache
def _as_table(traits: FormatTraits) -> pa.Table:
    return FORMATS.table(asdict(traits))
