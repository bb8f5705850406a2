"""Decodes many events of one scalar at once. Protobuf's runtime takes 3 µs for each, which is most of a reading.

Events of one tag differ only in their time, step and value. With those bytes blanked they are equal, so one of them is
decoded to learn the tag, and the three numbers are sliced out of all.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.training.readers.tensorboard.events import event_in, scalar_of

_TIME = slice(1, 9)
_TIME_KEY, _STEP_KEY = 0x09, 0x10
_MORE_FOLLOWS = 0x80  # in each byte of a step but its last
_LONGEST_STEP = 7  # bytes
_LONGEST_EVENT = 400
_FEWEST_EVENTS = 8
_MOST_LAYOUTS = 6  # of one length
_PROBE = 1234.5678


class Scalars(NamedTuple):
    positions: Array  # among the events
    tag: bytes
    times: Array
    steps: Array
    values: Array


class _Layout(NamedTuple):
    step: slice
    value: slice
    dtype: str


def alike_scalars(events: list[bytes]) -> Iterator[Scalars]:
    """Those that this way can decode. The others are left."""
    texts = pa.array(events, pa.large_binary())
    lengths = np.fromiter(map(len, events), np.int64, len(events))
    distinct, counts = np.unique(lengths, return_counts=True)
    for length in distinct[(counts >= _FEWEST_EVENTS) & (distinct > _TIME.stop) & (distinct <= _LONGEST_EVENT)]:
        positions = np.flatnonzero(lengths == length)
        rows = np.frombuffer(texts.take(positions).buffers()[2], np.uint8, len(positions) * length).reshape(-1, length)
        for _ in range(_MOST_LAYOUTS):
            if len(rows) < _FEWEST_EVENTS:
                break
            is_left = np.ones(len(rows), bool)
            is_left[-1] = False  # or one that fits no layout would be tried again
            if layout := _layout_of(rows[-1].tobytes()):
                for own, tag in _by_tag(rows, layout):
                    is_left[own] = False
                    yield _sliced(rows[own], positions[own], tag, layout)
            rows, positions = rows[is_left], positions[is_left]


def _layout_of(row: bytes) -> _Layout | None:
    event = event_in(row)
    value = scalar_of(event.summary.values[0]) if event and len(event.summary.values) == 1 else None
    if value is None or row[0] != _TIME_KEY:
        return None
    step_bytes = -(-event.step.bit_length() // 7) if row[_TIME.stop] == _STEP_KEY else 0
    step = slice(_TIME.stop + 1, _TIME.stop + 1 + step_bytes)
    for dtype in ("<f8", "<f4"):
        with np.errstate(over="ignore"):
            packed = np.array(value, dtype).tobytes()
        start = row.rfind(packed, step.stop)
        layout = _Layout(step, slice(start, start + len(packed)), dtype)
        if start > 0 and step_bytes <= _LONGEST_STEP and _tag_if_it_fits(row, layout) is not None:
            return layout
    return None


def _by_tag(rows: Array, layout: _Layout) -> Iterator[tuple[Array, bytes]]:
    blanked = rows.copy()
    blanked[:, _TIME] = blanked[:, layout.value] = 0
    blanked[:, layout.step] &= _MORE_FOLLOWS
    as_texts = pa.FixedSizeBinaryArray.from_buffers(pa.binary(rows.shape[1]), len(rows), [None, pa.py_buffer(blanked)])
    codes = as_texts.dictionary_encode().indices.to_numpy()
    order = np.argsort(codes, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(own) > 1 and (tag := _tag_if_it_fits(rows[own[0]].tobytes(), layout)) is not None:
            yield own, tag


def _tag_if_it_fits(row: bytes, layout: _Layout) -> bytes | None:
    """Writes known numbers into the layout's places, and sees whether the runtime finds them there."""
    probe = bytearray(row)
    value = np.array(_PROBE, layout.dtype)
    probe[_TIME], probe[layout.value] = struct.pack("<d", _PROBE), value.tobytes()
    probe[layout.step] = bytes(byte & _MORE_FOLLOWS | 1 for byte in probe[layout.step])
    step = sum(1 << 7 * place for place in range(len(probe[layout.step])))
    event = event_in(bytes(probe))
    if not event or (event.time, event.step, len(event.summary.values)) != (_PROBE, step, 1):
        return None
    only = event.summary.values[0]
    return bytes(only.tag) if scalar_of(only) == float(value) else None


def _sliced(rows: Array, positions: Array, tag: bytes, layout: _Layout) -> Scalars:
    sevens = (rows[:, layout.step] & 0x7F).astype(np.int64)
    steps = (sevens << 7 * np.arange(sevens.shape[1])).sum(axis=1)
    times = np.ascontiguousarray(rows[:, _TIME]).view("<f8").ravel()
    return Scalars(positions, tag, times, steps, np.ascontiguousarray(rows[:, layout.value]).view(layout.dtype).ravel())
