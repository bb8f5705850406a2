"""One PyTorch trace: its events kept as compact columns, and linked once all have come."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.reading.batch import Batch
from parsers.core.reading.records import NAME, Pile, RecordType
from parsers.kernels.readers import linking
from parsers.kernels.readers.trace_events import COPIES, KERNEL, LAUNCHES, OPERATORS, Args, Event, collective_of, ids
from parsers.kernels.readers.trace_header import Header
from parsers.kernels.readers.tracks import NO_TIME, Owner, Work, add_track, durations_ns, is_communication, known
from parsers.kernels.records import EVENTS

_ID, _MICROSECONDS = pa.int64(), pa.float64()
_GPU = RecordType(
    "gpu",
    name=NAME,
    is_copy=pa.bool_(),
    ts=_MICROSECONDS,
    dur=_MICROSECONDS,
    device=_ID,
    stream=_ID,
    correlation=_ID,
    external_id=_ID,
)
_LAUNCH = RecordType("launch", ts=_MICROSECONDS, thread=_ID, correlation=_ID)
_OPERATOR = RecordType("operator", name=NAME, ts=_MICROSECONDS, dur=_MICROSECONDS, thread=_ID, external_id=_ID)
_COLLECTIVE = pa.schema(EVENTS.schema.field(name) for name in collective_of(Args()))
_STEP = re.compile(r"ProfilerStep ?#(\d{1,15})")


class Document:
    def __init__(self) -> None:
        self.gpu_events = 0
        self._gpu, self._launches, self._operators = Pile(), Pile(), Pile()
        self._described_kernels: dict[int, Args] = {}  # by row
        self._described_operators: dict[int, Args] = {}  # by external id
        self._add_gpu([], is_copy=False)
        self._add_launches([])
        self._add_operators([])

    def add(self, events: list[Event]) -> None:
        by_category = defaultdict(list)
        for event in events:
            if event.ph == "X":
                by_category[event.cat].append(event)
        for spelling, alike in by_category.items():
            category = spelling.lower()
            if category in KERNEL | COPIES:
                self._add_gpu(alike, is_copy=category in COPIES)
            elif category in LAUNCHES:
                self._add_launches(alike)
            elif category in OPERATORS:
                self._add_operators(alike)

    def _add_gpu(self, events: list[Event], is_copy: bool) -> None:
        args = [event.args for event in events]
        self._described_kernels |= {row: a for row, a in enumerate(args, self.gpu_events) if a.collective or a.group}
        self.gpu_events += len(events)
        columns = {
            "is_copy": np.full(len(events), is_copy),
            "device": ids([e.pid if e.args.device is None else e.args.device for e in events]),
            "stream": ids([e.tid if e.args.stream is None else e.args.stream for e in events]),
            "correlation": ids([a.correlation for a in args]),
            "external_id": _external_ids(args),
        }
        self._gpu.add(_GPU.table(_spans(events) | columns))

    def _add_launches(self, events: list[Event]) -> None:
        times, correlations = np.array([e.ts for e in events], float), ids([e.args.correlation for e in events])
        self._launches.add(_LAUNCH.table({"ts": times, "thread": _threads(events), "correlation": correlations}))

    def _add_operators(self, events: list[Event]) -> None:
        args = [event.args for event in events]
        external_ids = _external_ids(args)
        self._described_operators |= {int(external_ids[row]): a for row, a in enumerate(args) if a.collective}
        self._operators.add(_OPERATOR.table(_spans(events) | {"thread": _threads(events), "external_id": external_ids}))

    def add_to(self, batch: Batch, header: Header) -> None:
        """As one track or, where the rank is unknown, one for each device."""
        gpu = self._gpu.table()
        work = self._work(gpu, header.base_ns)
        devices = gpu["device"].to_numpy()
        distinct, counts = np.unique(devices, return_counts=True)
        owner = Owner(header.rank, None, header.world_size, header.host)
        if not len(distinct):
            add_track(batch, owner, work)
        for device in (distinct if header.rank is None else distinct[np.argsort(-counts)[:1]]).tolist():
            on_device = replace(owner, device=device if 0 <= device < 2**31 else None, gpu=header.gpus.get(device))
            add_track(batch, on_device, work.only(devices == device) if header.rank is None else work)

    def _work(self, gpu: pa.Table, base_ns: int) -> Work:
        launches, operators = self._launches.table(), self._operators.table()
        names, operator_names = gpu["name"].chunk(0), operators["name"].chunk(0)
        starts, external_ids = _arrays(gpu, "ts", "external_id")
        launch = linking.find(gpu["correlation"].to_numpy(), launches["correlation"].to_numpy())
        launched = linking.pick(launches["ts"].to_numpy(), launch, np.nan)

        begins, numbers = operators["ts"].to_numpy(), _step_numbers(operator_names)
        marks = (numbers >= 0) & ~np.isnan(begins)
        steps = linking.steps_of(launched, starts, begins[marks], numbers[marks])
        operator = _operators_of(gpu, operators, launched, linking.pick(launches["thread"].to_numpy(), launch, 0))
        operator[linking.pick(marks, operator, False)] = linking.NONE

        details = {"step": known(steps), "operator": operator_names.take(known(operator))}
        details |= self._collectives(names, external_ids)
        is_copy, microseconds, streams = _arrays(gpu, "is_copy", "dur", "stream")
        return Work(names, is_copy, durations_ns(microseconds), _nanoseconds(starts), streams, details, base_ns)

    def _collectives(self, names: pa.DictionaryArray, external_ids: Array) -> dict[str, pa.Array]:
        """From each communication kernel's own keys, else from its operator's."""
        by_operator = {key: args for key, args in self._described_operators.items() if key >= 0}
        described = {
            row: args
            for row in np.flatnonzero(is_communication(names)).tolist()
            if (args := self._described_kernels.get(row) or by_operator.get(external_ids[row]))
        }
        if not described:
            return {}
        rows = known(linking.find(np.arange(len(names)), np.array(list(described))))
        table = pa.Table.from_pylist(list(map(collective_of, described.values())), _COLLECTIVE)
        return {name: table[name].chunk(0).take(rows) for name in table.column_names}


def _operators_of(gpu: pa.Table, operators: pa.Table, launched: Array, launch_threads: Array) -> Array:
    """By external id, else the innermost operator around the launch."""
    begins, durations, threads, operator_ids = _arrays(operators, "ts", "dur", "thread", "external_id")
    external_ids, correlations = _arrays(gpu, "external_id", "correlation")
    by_id = linking.find(np.where(external_ids == 0, linking.NONE, external_ids), operator_ids)
    # Some versions merely repeat the correlation as the external id, where it may hit an unrelated operator.
    unlinked = (by_id < 0) | np.array_equal(external_ids, correlations)
    around = linking.enclosing(launched[unlinked], launch_threads[unlinked], begins, begins + durations, threads)
    if (around >= 0).any():
        by_id[unlinked] = around
    return by_id


def _spans(events: list[Event]) -> dict[str, object]:
    return {
        "name": [event.name for event in events],
        "ts": np.array([event.ts for event in events], float),
        "dur": np.array([event.dur for event in events], float),
    }


def _threads(events: list[Event]) -> Array:
    return np.array([hash(event.tid) for event in events], np.int64)


def _external_ids(args: list[Args]) -> Array:
    current = ids([a.external_id for a in args])
    return current if (current >= 0).all() else np.maximum(current, ids([a.old_external_id for a in args]))


def _arrays(table: pa.Table, *columns: str) -> list[Array]:
    return [table[column].to_numpy() for column in columns]


def _step_numbers(names: pa.DictionaryArray) -> Array:
    """For each operator, the number of the step that it marks."""
    numbers = np.full(len(names.dictionary), linking.NONE)
    for code in pc.indices_nonzero(pc.starts_with(names.dictionary, "ProfilerStep")).to_pylist():
        if match := _STEP.fullmatch(names.dictionary[code].as_py()):
            numbers[code] = int(match[1])
    steps: Array = numbers[names.indices.to_numpy()]
    return steps


def _nanoseconds(microseconds: Array) -> Array:
    """Unix time in nanoseconds does not fit a float, so the whole and the fraction are converted apart."""
    readable = np.abs(microseconds) < 2**62 / 1000
    fraction, whole = np.modf(np.where(readable, microseconds, 0))
    return np.where(readable, whole.astype(np.int64) * 1000 + np.round(fraction * 1000).astype(np.int64), NO_TIME)
