"""What an event holds."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.readers.protobufs import message_classes, parsed, text_of

_SCHEMA = {
    "Event": "1 double time, 2 int64 step, 5 Summary summary, 7 SessionLog session_log",
    "SessionLog": "1 int32 status",
    "Summary": "1 Value* values",
    "Value": "1 bytes tag, 2 float number, 5 Histogram histogram, 8 Tensor tensor, 9 Metadata metadata",
    "Histogram": "1 double min, 2 double max, 6 double* right_edges, 7 double* counts",
    "Tensor": "1 int32 dtype, 2 Shape shape, 4 bytes raw, 5 float* floats, 6 double* doubles, 7 int32* integers, "
    "8 bytes* texts, 10 int64* longs",
    "Shape": "2 Axis* axes",
    "Axis": "1 int64 size",
    "Metadata": "1 Plugin plugin",
    "Plugin": "1 bytes name, 2 bytes content",
    "Hyperparameters": "3 Session session",
    "Session": "1 Pair* pairs",
    "Pair": "1 bytes name, 2 Json value",
    "Json": "2 double number, 3 bytes text, 4 bool flag",
}
_DTYPES = {1: "<f4", 2: "<f8", 3: "<i4", 9: "<i8", 19: "<f2"}
_START = 1  # of a session


class Buckets(NamedTuple):
    edges: Array  # one more than the counts
    counts: Array


@cache
def _classes() -> dict[str, Any]:
    return message_classes(_SCHEMA)


def event_in(data: bytes) -> Any:
    """None if it is no event."""
    return parsed(_classes()["Event"], data)


def purges(event: Any) -> bool:
    """Whether it withdraws the earlier points from its step on."""
    return bool(event.HasField("session_log") and event.session_log.status == _START)


def scalar_of(value: Any) -> float | None:
    """Only a tag's first value may name its plugin, so a tensor without axes counts unless it names another."""
    if value.HasField("number"):
        return float(value.number)
    plugin = value.metadata.plugin.name
    is_scalar = plugin == b"scalars" if plugin else not value.tensor.shape.axes
    if not (value.HasField("tensor") and is_scalar):
        return None
    numbers = _numbers_of(value.tensor)
    return float(numbers[0]) if len(numbers) == 1 else None


def _numbers_of(tensor: Any) -> Array:
    dtype = _DTYPES.get(tensor.dtype)
    if dtype and tensor.raw and len(tensor.raw) % np.dtype(dtype).itemsize == 0:
        return np.frombuffer(tensor.raw, dtype)
    return np.array(tensor.floats or tensor.doubles or tensor.integers or tensor.longs, float)


def buckets_of(value: Any, plugin: bytes) -> Buckets | None:
    if value.HasField("histogram"):
        own = value.histogram
        if not own.counts or len(own.counts) != len(own.right_edges):
            return None
        return Buckets(np.clip([own.min, *own.right_edges], own.min, own.max), np.array(own.counts))
    numbers = _numbers_of(value.tensor) if plugin == b"histograms" else ()
    if not len(numbers) or len(numbers) % 3:
        return None
    lefts, rights, counts = np.reshape(numbers, (-1, 3)).astype(float).T
    return Buckets(np.append(lefts[0], rights), counts)


def hyperparameters_of(value: Any) -> Iterator[tuple[str, object]]:
    content = parsed(_classes()["Hyperparameters"], value.metadata.plugin.content)
    for pair in content.session.pairs if content else ():
        for field, held in pair.value.ListFields():
            is_whole_number = field.name == "number" and held.is_integer()
            plain = text_of(held) if field.name == "text" else held
            yield text_of(pair.name), int(held) if is_whole_number else plain
