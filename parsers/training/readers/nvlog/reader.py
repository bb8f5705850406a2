"""Turns columns of NVLOG records into points, settings and events."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import flattened, storable
from parsers.core.readers.line_reader import RowBuffer, split_records
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import number_of
from parsers.training import limits
from parsers.training.readers.nvlog.columns import ParsedChunk, merged, parse
from parsers.training.readers.nvlog.record import is_closed
from parsers.training.readers.nvlog.scopes import Scopes, ScopeTracker
from parsers.training.records import EVENTS, POINTS, RUN_TAGS, Event, FileTrait, FormatTraits, Level, Outcome, names
from parsers.training.records.adding import IMPOSSIBLE_TIME, add_file_trait, add_settings, is_possible_time
from parsers.training.records.base_readers import TrainingTextReader

_POSITION_KEYS = ("epoch", "iteration")


@dataclass(frozen=True)
class _LocatedChunk:
    """A chunk's records, with where in the file and in the run each one is. A row is an index into them."""

    parsed: ParsedChunk
    line: Array
    time_s: Array
    scopes: Scopes

    def shared_columns(self, rows: Array) -> dict[str, Array]:
        """The columns that points and events both have."""
        return {
            "line": self.line[rows],
            "worker": self.parsed.records.worker[rows],
            "epoch": self.scopes.epoch[rows],
            "time_s": self.time_s[rows],
        }


class _InnerNumber(NamedTuple):
    """A number within a record's JSON value."""

    row: int
    metric: int  # the code of its name
    number: float
    level: Level


class Nvlog(TrainingTextReader):
    format = "NVLOG"
    signature = r":::NVLOGv\d"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._token = re.compile(self.signature)
        self._scopes = ScopeTracker()
        self._run_tags: dict[tuple[int, str], dict[str, Any]] = {}  # rows of RUN_TAGS, by worker and tag
        self._has_own_workers = False

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        parsed = parse(chunk.lines, self._token, batch)
        records = parsed.records
        if len(records):
            line = chunk.numbers[records.index]
            time_s = _checked_times(records.time_s, line, batch)
            located = _LocatedChunk(parsed, line, time_s, self._scopes.follow(parsed))
            _add_points_and_settings(located, batch)
            _add_events(located, batch)
            self._keep_run_tags(located)
            if records.own_worker.any():
                self._has_own_workers = True
            batch.records += len(records)
        return parsed.all_plain

    def is_whole(self, line: str) -> bool:
        records = split_records(line, self._token)
        return bool(records) and is_closed(records[-1].body)

    def finish(self, batch: Batch) -> None:
        super().finish(batch)
        batch.add_rows(RUN_TAGS, sorted(self._run_tags.values(), key=lambda row: row["line"]))
        if self._has_own_workers:
            add_file_trait(batch, FileTrait.OWN_WORKERS)

    def _keep_run_tags(self, located: _LocatedChunk) -> None:
        """Remember each worker's last record of each tag outside any epoch."""
        parsed = located.parsed
        records = parsed.records
        last_first = np.flatnonzero(~located.scopes.in_epoch)[::-1]
        worker_and_tag = (records.worker[last_first].astype(np.int64) << 32) | records.tag[last_first]
        _, last_of_each = np.unique(worker_and_tag, return_index=True)
        for row in last_first[last_of_each]:
            worker = int(records.worker[row])
            tag = parsed.tags[records.tag[row]]
            self._run_tags[worker, tag] = {
                "line": int(located.line[row]),
                "worker": worker,
                "time_s": located.time_s[row],
                "tag": tag,
                "json": json.dumps(parsed.value(row)),
            }


class MlperfV05(Nvlog):
    format = "MLPerf v0.5"
    signature = r":::MLPv\d"
    traits = FormatTraits(is_mlperf=True)


def _checked_times(time_s: Array, line: Array, batch: Batch) -> Array:
    """The times, with NaN for 0 and for the impossible ones, which are reported."""
    possible = is_possible_time(time_s)
    for number in line[~possible].tolist():
        batch.report(number, IMPOSSIBLE_TIME)
    return np.where(possible & (time_s > 0), time_s, nan)


def _is_event(tag: str) -> bool:
    return tag.endswith(("_start", "_stop")) or tag == "train_epoch"


def _level(name: str, has_position: bool) -> Level:
    """A number before the first epoch is a setting and a later one a metric, unless its name says otherwise."""
    if names.is_measured(name):
        return Level.STEP
    if has_position and not names.is_hyperparameter(name):
        return Level.STEP
    return Level.SETTING


def _add_points_and_settings(located: _LocatedChunk, batch: Batch) -> None:
    parsed, scopes = located.parsed, located.scopes
    records = parsed.records
    has_position = ~(np.isnan(scopes.epoch) & np.isnan(scopes.step))
    # For each tag, its level without a position and with one.
    levels_of_tag = np.array([[_level(tag, False), _level(tag, True)] for tag in parsed.tags], np.int8)
    levels = levels_of_tag[records.tag, has_position.view(np.int8)]
    is_value = ~parsed.tagged(_is_event)

    # The columns hold every record's own number.
    rows = np.flatnonzero(is_value & records.numeric)
    metric, number, level = records.tag[rows], records.number[rows], levels[rows]

    # Settings and the numbers within JSON values need a look at each record.
    metric_codes = {tag: code for code, tag in enumerate(parsed.tags)}
    needs_a_look = is_value & (parsed.read_by_python() | (levels == Level.SETTING))
    inner_numbers: list[_InnerNumber] = []
    with RowBuffer(batch) as settings:
        for row in np.flatnonzero(needs_a_look).tolist():
            inner_numbers += _read_value(located, row, bool(has_position[row]), metric_codes, settings)
    if inner_numbers:
        rows, metric, number, level = merged([rows, metric, number, level], inner_numbers)

    metric_names = pa.DictionaryArray.from_arrays(metric, list(metric_codes))
    shared = located.shared_columns(rows)
    batch.add(POINTS, **shared, step=scopes.step[rows], level=level, metric=metric_names, value=number)


def _read_value(
    located: _LocatedChunk, row: int, has_position: bool, metric_codes: dict[str, int], settings: RowBuffer
) -> list[_InnerNumber]:
    """Adds one record's settings, and returns the numbers that the columns lack. New names join `metric_codes`."""
    parsed = located.parsed
    tag = parsed.tags[parsed.records.tag[row]]
    inner_numbers = []
    for name, leaf in _leaves(tag, parsed.value(row)):
        level = _level(name, has_position)
        number = number_of(leaf)
        if number is None or level == Level.SETTING:
            add_settings(settings, int(located.line[row]), name, leaf)
        is_in_columns = name == tag and parsed.records.numeric[row]
        if number is not None and not is_in_columns:
            code = metric_codes.setdefault(storable(name, limits.NAME_CHARACTERS), len(metric_codes))
            inner_numbers.append(_InnerNumber(row, code, number, level))
    return inner_numbers


def _leaves(tag: str, value: Any) -> Iterator[tuple[str, object]]:
    """The named values within a record's value. An object's "value" is the tag's own, and its position is left out."""
    lists = names.is_measured(tag)
    if isinstance(value, dict):
        others = {key: inner for key, inner in value.items() if key not in (*_POSITION_KEYS, "value")}
        yield from _leaves(tag, value.get("value"))
        yield from flattened(tag, others, lists)
    elif value is not None:
        yield from flattened(tag, value, lists)


def _add_events(located: _LocatedChunk, batch: Batch) -> None:
    parsed = located.parsed
    rows = np.flatnonzero(parsed.tagged(_is_event))
    # A run's stop gives two events: the stop of its block, and then the end with its outcome.
    stops_run = parsed.tagged(lambda tag: tag == "run_stop")[rows]
    rows = np.repeat(rows, np.where(stops_run, 2, 1))
    ends = np.flatnonzero(np.diff(rows) == 0) + 1

    # Each row gets a code for its event and name: that of its tag or, for an end, one of two more.
    meanings = [_event_and_name(tag) for tag in parsed.tags]
    succeeded, aborted = len(meanings), len(meanings) + 1
    meanings += [(Event.END, Outcome.SUCCESS), (Event.END, Outcome.ABORTED)]
    codes = parsed.records.tag[rows]
    for end in ends:
        codes[end] = aborted if _says_failure(parsed.value(rows[end])) else succeeded

    events = pa.array([str(event) for event, _ in meanings]).dictionary_encode()
    event_names = pa.array([str(name) for _, name in meanings]).dictionary_encode()
    batch.add(EVENTS, **located.shared_columns(rows), event=events.take(codes), name=event_names.take(codes))


def _event_and_name(tag: str) -> tuple[str, str]:
    """What a tag means, if it is an event's."""
    block, _, edge = tag.rpartition("_")
    if edge in (Event.START, Event.STOP):
        return edge, block
    return Event.EPOCH, "train_epoch"


def _says_failure(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return str(value.get("success", True)).lower() in ("false", "0")
