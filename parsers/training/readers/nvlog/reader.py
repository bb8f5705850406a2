"""NVLOG, from NVIDIA's DeepLearningExamples, and MLPerf v0.5, which has the same syntax."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.readers.numbers import number_of
from parsers.training.readers.nvlog.scopes import Scopes, ScopeTracker
from parsers.training.readers.nvlog.syntax import Parsed, is_closed, merged, parse
from parsers.training.records import EVENTS, POINTS, RUN_TAGS, Event, Level, Note, Outcome, names
from parsers.training.records.adding import IMPOSSIBLE_TIME, Entries, Place, is_possible
from parsers.training.records.base_readers import pieces
from parsers.training.records.values import flattened, storable

_POSITION_KEYS = ("epoch", "iteration")


class Nvlog(TextReader):
    format = "NVLOG"
    signature = r":::NVLOGv\d"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._scopes = ScopeTracker()
        self._run_tags: dict[tuple[int, str], dict[str, Any]] = {}
        self._own_workers = False

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        parsed = parse(chunk.lines, re.compile(self.signature), batch)
        if len(parsed.records.index):
            line = chunk.numbers[parsed.records.index]
            scopes = self._scopes.follow(parsed.records, parsed.tags)
            placed = _Placed(parsed, line, _checked_times(parsed.records.time_s, line, batch), scopes)
            _add_points(placed, batch)
            _add_blocks(placed, batch)
            self._keep_run_tags(placed)
            self._own_workers |= bool(parsed.records.own_worker.any())
            batch.records += len(line)
        return parsed.all_plain

    def is_whole(self, line: str) -> bool:
        return any(piece.last and is_closed(piece.body) for piece in pieces(line, re.compile(self.signature)))

    def finish(self, batch: Batch) -> None:
        batch.add_rows(RUN_TAGS, sorted(self._run_tags.values(), key=lambda row: row["line"]))
        if self._own_workers:
            with Entries(batch) as entries:
                entries.event(Place(0), Event.NOTE, Note.OWN_WORKERS)

    def _keep_run_tags(self, placed: "_Placed") -> None:
        records, tags = placed.parsed.records, placed.parsed.tags
        outside = np.flatnonzero(~placed.scopes.in_epoch)[::-1]
        _, last = np.unique(records.worker[outside].astype(np.int64) << 32 | records.tag[outside], return_index=True)
        for row in outside[last]:
            at, tag = placed.place(row), tags[records.tag[row]]
            place = {"line": at.line, "worker": at.worker, "time_s": at.time_s}
            self._run_tags[at.worker, tag] = place | {"tag": tag, "json": json.dumps(placed.parsed.value(row))}


class MlperfV05(Nvlog):
    format = "MLPerf v0.5"
    signature = r":::MLPv\d"


@dataclass(frozen=True)
class _Placed:
    """A chunk's records, each with its place in the run."""

    parsed: Parsed
    line: Array
    time_s: Array
    scopes: Scopes

    def tagged(self, test: Callable[[str], bool]) -> Array:
        mask: Array = np.array([test(tag) for tag in self.parsed.tags])[self.parsed.records.tag]
        return mask

    def columns(self, rows: Array) -> dict[str, Array]:
        worker, epoch = self.parsed.records.worker, self.scopes.epoch
        return {"line": self.line[rows], "worker": worker[rows], "epoch": epoch[rows], "time_s": self.time_s[rows]}

    def place(self, row: int) -> Place:
        worker = int(self.parsed.records.worker[row])
        return Place(int(self.line[row]), worker, self.scopes.epoch[row], self.scopes.step[row], self.time_s[row])


def _checked_times(time_s: Array, line: Array, batch: Batch) -> Array:
    possible = is_possible(time_s)
    for number in line[~possible].tolist():
        batch.report(number, IMPOSSIBLE_TIME)
    return np.where(possible & (time_s > 0), time_s, nan)


def _is_event(tag: str) -> bool:
    return tag.endswith(("_start", "_stop")) or tag == "train_epoch"


def _level(name: str, positioned: bool) -> Level:
    measured = names.is_measured(name) or (positioned and not names.is_hyperparameter(name))
    return Level.STEP if measured else Level.SETTING


def _add_points(placed: _Placed, batch: Batch) -> None:
    """A number before the first epoch is a setting, unless its name says otherwise."""
    records, tags = placed.parsed.records, placed.parsed.tags
    positioned = ~(np.isnan(placed.scopes.epoch) & np.isnan(placed.scopes.step))
    levels = np.array([[_level(tag, False), _level(tag, True)] for tag in tags], np.int8)
    level = levels[records.tag, positioned.view(np.int8)]
    told = ~placed.tagged(_is_event)
    rows = np.flatnonzero(told & records.numeric)
    metric, number, level_of_rows = records.tag[rows], records.number[rows], level[rows]
    codes = {tag: code for code, tag in enumerate(tags)}
    nested = []
    with Entries(batch) as entries:
        for row in np.flatnonzero(told & ((records.json >= 0) | (level == Level.SETTING))).tolist():
            tag, value = tags[records.tag[row]], placed.parsed.value(row)
            for name, leaf in _leaves(tag, value):
                own_level, own_number = _level(name, bool(positioned[row])), number_of(leaf)
                if own_number is None or own_level == Level.SETTING:
                    entries.settings(int(placed.line[row]), name, leaf)
                if own_number is not None and not (name == tag and records.numeric[row]):
                    nested.append((row, codes.setdefault(storable(name), len(codes)), own_number, own_level))
    if nested:
        rows, metric, number, level_of_rows = merged([rows, metric, number, level_of_rows], nested)
    named = pa.DictionaryArray.from_arrays(metric, list(codes))
    step = placed.scopes.step[rows]
    batch.add(POINTS, **placed.columns(rows), step=step, level=level_of_rows, metric=named, value=number)


def _leaves(tag: str, value: Any) -> list[tuple[str, object]]:
    """An object's "value" is the tag's own, and its position is no metric."""
    lists = names.is_measured(tag)
    if not isinstance(value, dict):
        return [] if value is None else list(flattened(tag, value, lists))
    others = {key: inner for key, inner in value.items() if key not in (*_POSITION_KEYS, "value")}
    return [*_leaves(tag, value.get("value")), *flattened(tag, others, lists)]


def _add_blocks(placed: _Placed, batch: Batch) -> None:
    records, tags = placed.parsed.records, placed.parsed.tags
    rows = np.flatnonzero(placed.tagged(_is_event))
    # A run's stop is followed by its outcome, so that record is there twice.
    rows = np.repeat(rows, 1 + placed.tagged(lambda tag: tag == "run_stop")[rows])
    meanings = [_block_edge(tag) for tag in tags] + [(Event.END, Outcome.SUCCESS), (Event.END, Outcome.ABORTED)]
    meaning = records.tag[rows]
    for again in np.flatnonzero(np.diff(rows) == 0) + 1:
        meaning[again] = len(tags) + _failed(placed.parsed.value(rows[again]))
    event, name = (pa.array(map(str, texts)).dictionary_encode().take(meaning) for texts in zip(*meanings, strict=True))
    batch.add(EVENTS, **placed.columns(rows), event=event, name=name)


def _block_edge(tag: str) -> tuple[str, str]:
    name, _, edge = tag.rpartition("_")
    return (edge, name) if edge in (Event.START, Event.STOP) else (Event.EPOCH, "train_epoch")


def _failed(value: Any) -> bool:
    return isinstance(value, dict) and str(value.get("success", True)).lower() in ("false", "0")
