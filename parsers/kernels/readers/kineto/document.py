"""One PyTorch trace. Its events come in no order, so they are linked only once all are there."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.kernels.readers.kineto.columns import Columns
from parsers.kernels.readers.kineto.events import GPU_WORK, LAUNCHES, OPERATORS, Args, Event, collective_of, ids
from parsers.kernels.readers.kineto.header import Header
from parsers.kernels.records import EVENTS
from parsers.kernels.records.linking import NONE, enclosing, find, pick, steps_of
from parsers.kernels.records.tracks import NO_TIME, Owner, Work, add_track, durations_ns, is_communication, known

_COLLECTIVE = pa.schema(EVENTS.schema.field(name) for name in collective_of(Args()))
_STEP = re.compile(r"ProfilerStep ?#(\d{1,15})")


class Document:
    def __init__(self) -> None:
        self.gpu = Columns("name", "is_copy", "ts", "dur", "device", "stream", "correlation", "external_id")
        self._launches = Columns("ts", "thread", "correlation")
        self._operators = Columns("name", "ts", "dur", "thread", "external_id")
        self._described_kernels: dict[int, Args] = {}  # by row
        self._described_operators: list[Args] = []

    def add(self, events: list[Event]) -> None:
        by_category = defaultdict(list)
        for event in events:
            if event.ph == "X":
                by_category[event.cat].append(event)
        for spelling, alike in by_category.items():
            category = spelling.lower()
            if category in GPU_WORK:
                rows = enumerate(alike, self.gpu.length)
                self._described_kernels |= {row: e.args for row, e in rows if e.args.collective or e.args.group}
                self.gpu.add(alike)
            elif category in LAUNCHES:
                self._launches.add(alike)
            elif category in OPERATORS:
                self._described_operators += [event.args for event in alike if event.args.collective]
                self._operators.add(alike)

    def add_to(self, batch: Batch, header: Header, intact: bool = False) -> None:
        """As one track or, where the rank is unknown, one for each device."""
        work, devices = replace(self._work(), base_ns=header.base_ns, intact=intact), self.gpu["device"]
        distinct, counts = np.unique(devices, return_counts=True)
        owner = Owner(header.rank, None, header.world_size, header.host)
        if not len(distinct):
            add_track(batch, owner, work)
        for device in (distinct if header.rank is None else distinct[np.argsort(-counts)[:1]]).tolist():
            on_device = replace(owner, device=device if 0 <= device < 2**31 else None, gpu=header.gpus.get(device))
            add_track(batch, on_device, work.only(devices == device) if header.rank is None else work)

    def _work(self) -> Work:
        gpu, launches, operators = self.gpu, self._launches, self._operators
        launch = find(gpu["correlation"], launches["correlation"])
        launched = pick(launches["ts"], launch, np.nan)
        numbers = _step_numbers(operators)
        marks = (numbers != NONE) & ~np.isnan(operators["ts"])
        steps = steps_of(launched, gpu["ts"], operators["ts"][marks], numbers[marks])
        operator = self._operator_rows(launched, pick(launches["thread"], launch, NONE))
        operator[pick(marks, operator, False)] = NONE

        names = gpu.names()
        details = {
            "step": known(steps),
            "operator": operators.names().take(known(operator)),
            **self._collectives(names),
        }
        durations, starts = durations_ns(gpu["dur"]), _nanoseconds(gpu["ts"])
        return Work(
            names, gpu["is_copy"], durations, starts, gpu["stream"], details, steps=np.unique(numbers[marks]).tolist()
        )

    def _operator_rows(self, launched: Array, threads: Array) -> Array:
        """By external id, else the innermost operator around the launch."""
        external_ids, operators = self.gpu["external_id"], self._operators
        rows = find(np.where(external_ids == 0, NONE, external_ids), operators["external_id"])
        # Some versions merely repeat the correlation as the external id, where it may hit an unrelated operator.
        unlinked = (rows == NONE) | np.array_equal(external_ids, self.gpu["correlation"])
        starts, ends = operators["ts"], operators["ts"] + operators["dur"]
        around = enclosing(launched[unlinked], threads[unlinked], starts, ends, operators["thread"])
        if (around != NONE).any():
            rows[unlinked] = around
        return rows

    def _collectives(self, names: pa.DictionaryArray) -> dict[str, pa.Array]:
        """From each communication kernel's own keys, else from its operator's."""
        rows = np.flatnonzero(is_communication(names))
        places = find(self.gpu["external_id"][rows], ids([args.external_id for args in self._described_operators]))
        inherited = zip(rows.tolist(), places.tolist(), strict=True)
        described = {row: self._described_operators[place] for row, place in inherited if place != NONE}
        described |= self._described_kernels
        if not described:
            return {}
        table = pa.Table.from_pylist(list(map(collective_of, described.values())), _COLLECTIVE)
        spread = known(find(np.arange(len(names)), np.array(list(described))))
        return {name: table[name].chunk(0).take(spread) for name in table.column_names}


def _step_numbers(operators: Columns) -> Array:
    """For each operator, the number of the step that it marks."""
    marks = map(_STEP.fullmatch, operators.distinct_names)
    numbers: Array = np.array([int(mark[1]) if mark else NONE for mark in marks], np.int64)[operators["name"]]
    return numbers


def _nanoseconds(microseconds: Array) -> Array:
    """Unix time in nanoseconds does not fit a float, so the whole and the fraction are converted apart."""
    readable = np.abs(microseconds) < 2**62 / 1000
    fraction, whole = np.modf(np.where(readable, microseconds, 0))
    return np.where(readable, whole.astype(np.int64) * 1000 + np.round(fraction * 1000).astype(np.int64), NO_TIME)
