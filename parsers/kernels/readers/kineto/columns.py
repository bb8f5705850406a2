"""Events of one sort as growing columns, which take a tenth of the memory that objects would."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pyarrow as pa

from parsers.core import limits
from parsers.core.errors import UnreadableError
from parsers.core.model.figures import Array
from parsers.kernels.readers.kineto.events import ROLES, EventArgs, TraceEvent, id_array, packed, time_array


def _external_ids(events: list[TraceEvent]) -> Array:
    """From the key's current spelling or, if no event has that, from the old one."""
    current = id_array([event.args.external_id for event in events])
    if (current >= 0).any():
        return current
    return id_array([event.args.old_external_id for event in events])


def _roles(events: list[TraceEvent]) -> Array:
    """Events that are added together are of one category."""
    return np.full(len(events), ROLES[events[0].cat.lower()] if events else 0, np.int8)


def _are_copies(events: list[TraceEvent]) -> Array:
    return np.full(len(events), bool(events) and events[0].cat.lower() != "kernel")


_EXTRACTORS: dict[str, Callable[[list[TraceEvent]], Array]] = {
    "ts": lambda events: time_array([e.ts for e in events]),
    "dur": lambda events: time_array([e.dur for e in events]),
    "thread": lambda events: id_array([e.tid for e in events]),
    "device": lambda events: id_array([e.pid if e.args.device is None else e.args.device for e in events]),
    "stream": lambda events: id_array([e.tid if e.args.stream is None else e.args.stream for e in events]),
    "correlation": lambda events: id_array([e.args.correlation for e in events]),
    "external_id": _external_ids,
    "role": _roles,
    "is_copy": _are_copies,
}


@dataclass(frozen=True)
class Events:
    """Events of one sort. The columns `name` and `pid` are indices into the lists of distinct values."""

    columns: Mapping[str, Array]
    distinct_names: Sequence[str]
    distinct_pids: Sequence[object]
    descriptions: dict[int, EventArgs]  # by row: the arguments of those events that describe a collective

    def __getitem__(self, field: str) -> Array:
        return self.columns[field]

    def names(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self["name"], pa.array(self.distinct_names, pa.string()), safe=False)

    def only(self, mask: Array) -> "Events":
        new_rows = np.cumsum(mask) - 1
        return replace(
            self,
            columns={field: values[mask] for field, values in self.columns.items()},
            descriptions={int(new_rows[row]): args for row, args in self.descriptions.items() if mask[row]},
        )


class EventColumns:
    def __init__(self, *fields: str) -> None:
        # A new value gets the next number.
        self._name_codes: dict[str, int] = defaultdict(count().__next__)
        self._pid_codes: dict[object, int] = defaultdict(count().__next__)
        extractors = {**_EXTRACTORS, "name": self._names, "pid": self._pids}
        self._extractors = {field: extractors[field] for field in fields}
        self._dtypes = {field: extract([]).dtype for field, extract in self._extractors.items()}
        # A buffer grows in place, where joining pieces would need the memory twice.
        self._buffers = {field: bytearray() for field in fields}
        self._descriptions: dict[int, EventArgs] = {}
        self._length = 0

    def add(self, events: list[TraceEvent], may_describe_collectives: bool = True) -> None:
        for field, extract in self._extractors.items():
            values = extract(events).tobytes()
            try:
                self._buffers[field] += values
            except BufferError:  # a preview still holds the buffer, so it cannot grow
                self._buffers[field] = self._buffers[field] + values
        if may_describe_collectives:
            numbered = enumerate(events, self._length)
            self._descriptions |= {row: e.args for row, e in numbered if e.args.collective or e.args.group}
        self._length += len(events)

    def so_far(self) -> Events:
        columns = {field: np.frombuffer(buffer, self._dtypes[field]) for field, buffer in self._buffers.items()}
        return Events(columns, list(self._name_codes), list(self._pid_codes), self._descriptions)

    def _names(self, events: list[TraceEvent]) -> Array:
        codes = self._name_codes
        _check_count(codes, "names")
        return packed([codes[event.name] for event in events], "i")

    def _pids(self, events: list[TraceEvent]) -> Array:
        codes = self._pid_codes
        _check_count(codes, "processes")
        return packed([codes[event.pid] for event in events], "i")


def _check_count(distinct: Sized, things: str) -> None:
    if len(distinct) > limits.DISTINCT_NAMES:
        raise UnreadableError(f"has more than the limit of {limits.DISTINCT_NAMES:,} distinct {things}")
