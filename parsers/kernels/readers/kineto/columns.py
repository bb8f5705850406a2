"""Events of one sort as growing columns, which take a tenth of the memory that objects would."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count

import numpy as np
import pyarrow as pa

from parsers.core import limits
from parsers.core.errors import UnreadableError
from parsers.core.model.figures import Array
from parsers.kernels.readers.kineto.events import Event, ids, packed, times


def _external_ids(events: list[Event]) -> Array:
    current = ids([event.args.external_id for event in events])
    return current if (current >= 0).any() else ids([event.args.old_external_id for event in events])


_FIELDS: dict[str, Callable[[list[Event]], Array]] = {
    "ts": lambda events: times([e.ts for e in events]),
    "dur": lambda events: times([e.dur for e in events]),
    "thread": lambda events: ids([e.tid for e in events]),
    "device": lambda events: ids([e.pid if e.args.device is None else e.args.device for e in events]),
    "stream": lambda events: ids([e.tid if e.args.stream is None else e.args.stream for e in events]),
    "correlation": lambda events: ids([e.args.correlation for e in events]),
    "external_id": _external_ids,
    "is_copy": lambda events: np.array([e.cat.lower() != "kernel" for e in events], bool),
}


class Columns:
    def __init__(self, *fields: str) -> None:
        self._codes: dict[str, int] = defaultdict(count().__next__)
        self._extractors = {field: self._name_codes if field == "name" else _FIELDS[field] for field in fields}
        self._dtypes = {field: extract([]).dtype for field, extract in self._extractors.items()}
        # A buffer grows in place, where joining pieces would need the memory twice.
        self._buffers = {field: bytearray() for field in fields}
        self.length = 0

    def add(self, events: list[Event]) -> None:
        for field, extract in self._extractors.items():
            values = extract(events).tobytes()
            try:
                self._buffers[field] += values
            except BufferError:  # a preview still shows it
                self._buffers[field] = self._buffers[field] + values
        self.length += len(events)

    def __getitem__(self, field: str) -> Array:
        return np.frombuffer(self._buffers[field], self._dtypes[field])

    @property
    def distinct_names(self) -> Iterable[str]:
        return self._codes

    def names(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self["name"], pa.array(self._codes.keys(), pa.string()))

    def _name_codes(self, events: list[Event]) -> Array:
        codes = self._codes
        if len(codes) > limits.DISTINCT_NAMES:
            raise UnreadableError(f"has more than the limit of {limits.DISTINCT_NAMES:,} distinct names")
        return packed([codes[event.name] for event in events], "i")
