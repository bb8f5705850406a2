from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.base import CUT_RECORD, DAMAGED_RECORD, RecordReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import has_json_object, json_object, storable
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.protobufs import text_of
from parsers.core.sources.file_names import is_event_file
from parsers.training import limits
from parsers.training.readers.tensorboard.events import (
    Buckets,
    buckets_of,
    event_in,
    hyperparameters_of,
    purges,
    scalar_of,
)
from parsers.training.readers.tensorboard.frames import HEADER_BYTES, Frames, Framing, length_in
from parsers.training.readers.tensorboard.scalars import alike_scalars
from parsers.training.records import HISTOGRAMS, POINTS, PURGES, QUANTILES, Event, FormatTraits, Level, Outcome, names
from parsers.training.records.adding import Origin, add_event, add_format_traits, add_settings, is_possible_time
from parsers.training.records.trackers import TENSORBOARD, TRAINERS_END, level_of

_NO_EVENT = "a record is no event, and was left out"


class _Points(NamedTuple):
    lines: Array
    codes: Array  # of their tags
    times: Array
    steps: Array
    values: Array


class EventFile(RecordReader):
    format = TENSORBOARD

    def __init__(self, name: str = "") -> None:
        super().__init__(name)
        self._framing = Framing()
        self._plugins: dict[bytes, bytes] = {}  # by tag
        self._is_trainers = False
        self._folder = PurePath(name).parent.name

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        length = length_in(head[:HEADER_BYTES])
        if length is None:
            return 0.5 if head and is_event_file(name) and b"\0" in head else 0
        # TensorFlow keeps its data sets in the same records.
        return 1 if b"brain.Event" in head[: HEADER_BYTES + length] or is_event_file(name) else 0

    def feed(self, block: bytes, batch: Batch) -> None:
        frames = self._framing.feed(block)
        for number in frames.damaged:
            batch.reject(number, DAMAGED_RECORD)
        pieces: list[_Points] = []
        tags: dict[bytes, int] = {}
        is_left = np.ones(len(frames.events), bool)
        for alike in alike_scalars(frames.events):
            is_left[alike.positions] = False
            codes = np.full(len(alike.positions), tags.setdefault(alike.tag, len(tags)))
            pieces.append(_Points(frames.numbers[alike.positions], codes, alike.times, alike.steps, alike.values))
        with RowBuffer(batch) as rows:
            singles = [
                (line, tags.setdefault(tag, len(tags)), *rest)
                for line, tag, *rest in self._read_each(frames, is_left, rows)
            ]
        if singles:
            pieces.append(_Points(*map(np.array, zip(*singles, strict=True))))
        if pieces:
            columns = zip(*pieces, strict=True)
            self._add_points(batch, list(tags), _Points(*map(np.concatenate, columns)))

    def finish(self, batch: Batch, growing: bool) -> None:
        add_format_traits(batch, FormatTraits(has_end_marker=self._is_trainers, logs_nan_as_zero=self._is_trainers))
        if self._framing.is_cut and not growing:
            batch.reject(self._framing.count + 1, CUT_RECORD)

    def _read_each(self, frames: Frames, is_left: Array, rows: RowBuffer) -> Iterator[tuple[Any, ...]]:
        """Adds all but the scalars, and yields each of those with its line, tag, time and step."""
        for position in np.flatnonzero(is_left).tolist():
            line, event = int(frames.numbers[position]), event_in(frames.events[position])
            if event is None:
                rows.batch.reject(line, _NO_EVENT)
                continue
            if purges(event):
                rows.add(PURGES, line=line, step=float(event.step))
            for value in event.summary.values:
                if (scalar := scalar_of(value)) is None:
                    self._read_other(line, event.step, value, rows)
                else:
                    yield line, value.tag, event.time, event.step, scalar

    def _read_other(self, line: int, step: int, value: Any, rows: RowBuffer) -> None:
        if value.metadata.plugin.name:
            self._plugins[value.tag] = value.metadata.plugin.name
        plugin, tag = self._plugins.get(value.tag, b""), text_of(value.tag)
        if plugin == b"text":
            add_settings(rows, line, tag.removesuffix("/text_summary"), _setting_in(value))
        elif plugin == b"hparams":
            for name, setting in hyperparameters_of(value):
                add_settings(rows, line, name, setting)
        elif buckets := buckets_of(value, plugin):
            metric = storable(tag, limits.NAME_CHARACTERS)
            rows.add(HISTOGRAMS, line=line, step=float(step), metric=metric, **_quantiles_of(buckets))

    @np.errstate(invalid="ignore")
    def _add_points(self, batch: Batch, tags: list[bytes], points: _Points) -> None:
        in_order = np.argsort(points.lines, kind="stable")
        lines, codes, times, steps, values = (column[in_order] for column in points)
        metrics = [storable(text_of(tag), limits.NAME_CHARACTERS) for tag in tags]
        levels = np.array(list(map(self._level_of, metrics)), np.int8)
        batch.add(
            POINTS,
            line=lines,
            worker=0,
            epoch=np.nan,
            step=np.where(np.abs(steps.astype(float)) <= limits.LARGEST_STEP, steps, np.nan),
            time_s=np.where(is_possible_time(times) & (times > 0), times, np.nan),
            level=levels[codes],
            metric=pa.array(metrics).dictionary_encode().take(codes),
            value=values.astype(float),
        )
        batch.records += len(lines)
        self._is_trainers = self._is_trainers or {"train/epoch", "train/learning_rate"} <= set(metrics)
        if TRAINERS_END in metrics:
            with RowBuffer(batch) as rows:
                add_event(
                    rows, Origin(int(lines[codes == metrics.index(TRAINERS_END)][-1])), Event.END, Outcome.SUCCESS
                )

    def _level_of(self, metric: str) -> Level:
        return Level.VALIDATION if names.is_validations_folder(self._folder, metric) else level_of(metric)

    @classmethod
    def as_text(cls, blocks: Iterable[bytes]) -> Iterator[str]:
        framing = Framing()
        for block in blocks:
            first = framing.count + 1
            frames = framing.feed(block)
            events = dict(zip(frames.numbers.tolist(), frames.events, strict=True))
            for number in range(first, framing.count + 1):
                yield _in_words(event_in(events[number])) if number in events else "(damaged)"


def _setting_in(value: Any) -> object:
    """The Trainer writes its arguments as one text of JSON."""
    text = "\n".join(map(text_of, value.tensor.texts))
    return json_object(text) if text.startswith("{") and has_json_object(text) else text


@np.errstate(all="ignore")
def _quantiles_of(buckets: Buckets) -> dict[str, float]:
    """Values are taken to lie evenly within a bucket."""
    filled = np.flatnonzero(buckets.counts > 0)
    if not len(filled):
        return {}
    edges = np.column_stack([buckets.edges[filled], buckets.edges[filled + 1]]).ravel()
    below = np.append(0, buckets.counts[filled].cumsum())
    shares = np.column_stack([below[:-1], below[1:]]).ravel() / below[-1]
    return {name: float(np.interp(share, shares, edges)) for name, share in QUANTILES.items()}


def _in_words(event: Any) -> str:
    if event is None:
        return "(no event)"
    told = []
    for value in event.summary.values:
        scalar = scalar_of(value)
        told.append(text_of(value.tag) if scalar is None else f"{text_of(value.tag)} = {scalar:.7g}")
    if purges(event):
        told.append("earlier points from this step on are withdrawn")
    return f"step {event.step}  {'  '.join(told)}"
