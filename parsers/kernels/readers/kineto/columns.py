"""Events of one sort as growing columns, which take a tenth of the memory that objects would."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count

import numpy as np
import pyarrow as pa

from parsers.core import limits
from parsers.core.errors import UnreadableError
from parsers.core.model.figures import Array
from parsers.kernels.readers.kineto.events import TraceEvent, id_array, packed, time_array


def _external_ids(events: list[TraceEvent]) -> Array:
    """From the key's current spelling or, if no event has that, from the old one."""
    current = id_array([event.args.external_id for event in events])
    if (current >= 0).any():
        return current
    return id_array([event.args.old_external_id for event in events])


_EXTRACTORS: dict[str, Callable[[list[TraceEvent]], Array]] = {
    "ts": lambda events: time_array([e.ts for e in events]),
    "dur": lambda events: time_array([e.dur for e in events]),
    "thread": lambda events: id_array([e.tid for e in events]),
    "device": lambda events: id_array([e.pid if e.args.device is None else e.args.device for e in events]),
    "stream": lambda events: id_array([e.tid if e.args.stream is None else e.args.stream for e in events]),
    "correlation": lambda events: id_array([e.args.correlation for e in events]),
    "external_id": _external_ids,
    "is_copy": lambda events: np.array([e.cat.lower() != "kernel" for e in events], bool),
}


class EventColumns:
    def __init__(self, *fields: str) -> None:
        self._codes: dict[str, int] = defaultdict(count().__next__)  # a new name gets the next number
        extractors = {**_EXTRACTORS, "name": self._name_codes}
        self._extractors = {field: extractors[field] for field in fields}
        self._dtypes = {field: extract([]).dtype for field, extract in self._extractors.items()}
        # A buffer grows in place, where joining pieces would need the memory twice.
        self._buffers = {field: bytearray() for field in fields}
        self.length = 0

    def add(self, events: list[TraceEvent]) -> None:
        for field, extract in self._extractors.items():
            values = extract(events).tobytes()
            try:
                self._buffers[field] += values
            except BufferError:  # a preview still holds the buffer, so it cannot grow
                self._buffers[field] = self._buffers[field] + values
        self.length += len(events)

    def __getitem__(self, field: str) -> Array:
        return np.frombuffer(self._buffers[field], self._dtypes[field])

    @property
    def distinct_names(self) -> Iterable[str]:
        return self._codes

    def names(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self["name"], pa.array(self._codes.keys(), pa.string()))

    def _name_codes(self, events: list[TraceEvent]) -> Array:
        codes = self._codes
        if len(codes) > limits.DISTINCT_NAMES:
            raise UnreadableError(f"has more than the limit of {limits.DISTINCT_NAMES:,} distinct names")
        return packed([codes[event.name] for event in events], "i")
