"""One PyTorch trace. Its events come in no order, so they are linked only once all are there."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.kernels.readers.kineto.columns import EventColumns
from parsers.kernels.readers.kineto.events import (
    GPU_WORK,
    LAUNCHES,
    OPERATORS,
    EventArgs,
    TraceEvent,
    collective_of,
    id_array,
)
from parsers.kernels.readers.kineto.header import TraceHeader
from parsers.kernels.records import EVENTS
from parsers.kernels.records.linking import NOT_FOUND, enclosing_ranges, rows_with_ids, steps_of, values_at
from parsers.kernels.records.tracks import (
    NO_TIME,
    TrackEvents,
    TrackOwner,
    add_track,
    device_or_none,
    durations_ns,
    ids_or_nulls,
    is_communication,
)

_COLLECTIVE_FIELDS = pa.schema(EVENTS.schema.field(name) for name in collective_of(EventArgs()))
_STEP_MARK = re.compile(r"ProfilerStep ?#(\d{1,15})")
_LATEST_US = 2**62 / 1000  # a later time would not fit 64 bits as nanoseconds


class TraceDocument:
    def __init__(self) -> None:
        self._gpu = EventColumns("name", "is_copy", "ts", "dur", "device", "stream", "correlation", "external_id")
        self._launches = EventColumns("ts", "thread", "correlation")
        self._operators = EventColumns("name", "ts", "dur", "thread", "external_id")
        # The arguments of those events that describe a collective.
        self._kernel_descriptions: dict[int, EventArgs] = {}  # by row
        self._operator_descriptions: list[EventArgs] = []

    def add(self, events: list[TraceEvent]) -> None:
        by_category = defaultdict(list)
        for event in events:
            if event.ph == "X":  # a complete event: one with a start and a duration
                by_category[event.cat].append(event)
        for spelling, own in by_category.items():
            category = spelling.lower()
            if category in GPU_WORK:
                self._add_gpu_events(own)
            elif category in LAUNCHES:
                self._launches.add(own)
            elif category in OPERATORS:
                self._operator_descriptions += [event.args for event in own if event.args.collective]
                self._operators.add(own)

    def _add_gpu_events(self, events: list[TraceEvent]) -> None:
        for row, event in enumerate(events, self._gpu.length):
            if event.args.collective or event.args.group:
                self._kernel_descriptions[row] = event.args
        self._gpu.add(events)

    def add_to(self, batch: Batch, header: TraceHeader, intact: bool = False) -> None:
        """Adds the trace as one track or, where its rank is unknown, as one track for each device."""
        events = replace(self._linked_events(), base_ns=header.base_ns, intact=intact)
        event_devices = self._gpu["device"]
        devices, counts = np.unique(event_devices, return_counts=True)
        owner = TrackOwner(rank=header.rank, world_size=header.world_size, host=header.host)

        def owner_on(device: int) -> TrackOwner:
            return replace(owner, device=device_or_none(device), gpu=header.gpus.get(device))

        if not len(devices):
            add_track(batch, owner, events)
        elif header.rank is None:
            for device in devices.tolist():
                add_track(batch, owner_on(device), events.only(event_devices == device))
        else:
            busiest = int(devices[np.argsort(-counts)[0]])
            add_track(batch, owner_on(busiest), events)

    def _linked_events(self) -> TrackEvents:
        """The GPU events, each with its step, its operator and its collective's description."""
        gpu, launches, operators = self._gpu, self._launches, self._operators
        launch_rows = rows_with_ids(gpu["correlation"], launches["correlation"])
        launch_times = values_at(launches["ts"], launch_rows, np.nan)

        step_numbers = _step_numbers(operators)
        is_step_mark = (step_numbers != NOT_FOUND) & ~np.isnan(operators["ts"])
        marked_steps = step_numbers[is_step_mark]
        steps = steps_of(launch_times, gpu["ts"], operators["ts"][is_step_mark], marked_steps)

        operator_rows = self._operator_rows(launch_times, values_at(launches["thread"], launch_rows, NOT_FOUND))
        # A step mark lies around launches as an operator does, but is none.
        operator_rows[values_at(is_step_mark, operator_rows, False)] = NOT_FOUND

        names = gpu.names()
        details = {
            "step": ids_or_nulls(steps),
            "operator": operators.names().take(ids_or_nulls(operator_rows)),
            **self._collective_fields(names),
        }
        return TrackEvents(
            names=names,
            is_copy=gpu["is_copy"],
            dur_ns=durations_ns(gpu["dur"]),
            start_ns=_nanoseconds(gpu["ts"]),
            streams=gpu["stream"],
            details=details,
            steps=np.unique(marked_steps).tolist(),
        )

    def _operator_rows(self, launch_times: Array, launch_threads: Array) -> Array:
        """Each GPU event's operator: the one with its external id, or else the innermost one around its launch."""
        operators = self._operators
        external_ids = self._gpu["external_id"]
        rows = rows_with_ids(np.where(external_ids == 0, NOT_FOUND, external_ids), operators["external_id"])
        # Some versions merely repeat the correlation as the external id, where it may hit an unrelated operator.
        ids_are_meaningless = np.array_equal(external_ids, self._gpu["correlation"])
        unlinked = (rows == NOT_FOUND) | ids_are_meaningless
        enclosing = enclosing_ranges(
            times=launch_times[unlinked],
            threads=launch_threads[unlinked],
            starts=operators["ts"],
            ends=operators["ts"] + operators["dur"],
            range_threads=operators["thread"],
        )
        if (enclosing != NOT_FOUND).any():
            rows[unlinked] = enclosing
        return rows

    def _collective_fields(self, names: pa.DictionaryArray) -> dict[str, pa.Array]:
        """The fields of EVENTS that describe a collective, from each kernel's own arguments or else its operator's."""
        descriptions = self._descriptions_from_operators(names) | self._kernel_descriptions
        if not descriptions:
            return {}
        table = pa.Table.from_pylist([collective_of(args) for args in descriptions.values()], _COLLECTIVE_FIELDS)
        described_rows = np.array(list(descriptions))
        table_rows = ids_or_nulls(rows_with_ids(np.arange(len(names)), described_rows))
        return {name: table[name].chunk(0).take(table_rows) for name in table.column_names}

    def _descriptions_from_operators(self, names: pa.DictionaryArray) -> dict[int, EventArgs]:
        """By the row of each communication kernel, the description on the operator that has its external id."""
        comm_rows = np.flatnonzero(is_communication(names))
        operator_ids = id_array([args.external_id for args in self._operator_descriptions])
        positions = rows_with_ids(self._gpu["external_id"][comm_rows], operator_ids)
        return {
            row: self._operator_descriptions[position]
            for row, position in zip(comm_rows.tolist(), positions.tolist(), strict=True)
            if position != NOT_FOUND
        }


def _step_numbers(operators: EventColumns) -> Array:
    """For each operator, the number of the step that it marks, or NOT_FOUND."""
    marks = map(_STEP_MARK.fullmatch, operators.distinct_names)
    number_of_each_name = np.array([int(mark[1]) if mark else NOT_FOUND for mark in marks], np.int64)
    numbers: Array = number_of_each_name[operators["name"]]
    return numbers


def _nanoseconds(microseconds: Array) -> Array:
    """Converts times to whole nanoseconds, or to NO_TIME.

    Unix time in nanoseconds does not fit a float, so the whole and the fraction are converted apart.
    """
    readable = np.abs(microseconds) < _LATEST_US
    fraction, whole = np.modf(np.where(readable, microseconds, 0))
    nanoseconds = whole.astype(np.int64) * 1000 + np.round(fraction * 1000).astype(np.int64)
    return np.where(readable, nanoseconds, NO_TIME)
