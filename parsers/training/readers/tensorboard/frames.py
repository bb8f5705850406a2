"""The records of an event file: a length, its checksum, an event, and the event's checksum."""

import re
from typing import NamedTuple

import google_crc32c
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from parsers.core.limits import MB
from parsers.core.model.figures import Array

HEADER_BYTES = 12
_CHECKSUM_BYTES = 4
_MASK = 0xA282EAD8
_LONGEST_EVENT = 512 * MB
_MAY_BE_A_HEADER = re.compile(rb"(?=(?!\0{4})....\0{4})", re.DOTALL)
_MOST_HEADERS_KEPT = 10_000


class Frames(NamedTuple):
    """The records that one block completes. Those that are damaged keep their number, and have no event."""

    numbers: Array
    events: list[bytes]
    damaged: list[int]


def _masked(checksums: Array) -> Array:
    masked: Array = (checksums >> 15 | checksums << 17) + np.uint32(_MASK)
    return masked


def length_in(header: bytes) -> int | None:
    """None unless its checksum holds."""
    if len(header) < HEADER_BYTES:
        return None
    length = int.from_bytes(header[:8], "little")
    if length > _LONGEST_EVENT:
        return None
    checksum = _masked(np.array([google_crc32c.value(header[:8])], np.uint32))[0]
    return length if checksum == int.from_bytes(header[8:HEADER_BYTES], "little") else None


class Framing:
    """Fed the file's bytes in any pieces."""

    def __init__(self) -> None:
        self.count = 0
        self._pending = b""
        self._lengths: dict[bytes, int] = {}  # by header: most records have one of a few
        self._is_in_damage = False

    @property
    def is_cut(self) -> bool:
        return bool(self._pending) and not self._is_in_damage

    def feed(self, block: bytes) -> Frames:
        data = self._pending + block
        events, ends, garbled = self._walk(data)
        numbers = self.count + 1 + np.arange(len(events))
        self.count += len(events)
        if not events:
            return Frames(numbers, [], [])
        stated = sliding_window_view(np.frombuffer(data, np.uint8), _CHECKSUM_BYTES)[np.array(ends)].view("<u4").ravel()
        is_sound = stated == _masked(np.fromiter(map(google_crc32c.value, events), np.uint32, len(events)))
        is_sound[garbled] = False
        if is_sound.all():
            return Frames(numbers, events, [])
        sound = [events[position] for position in np.flatnonzero(is_sound)]
        return Frames(numbers[is_sound], sound, numbers[~is_sound].tolist())

    def _walk(self, data: bytes) -> tuple[list[bytes], list[int], list[int]]:
        """The events, where each ends, and which of them only stand for a stretch without a header."""
        events: list[bytes] = []
        ends: list[int] = []
        garbled: list[int] = []
        known, last_end = self._lengths.get, len(data) - _CHECKSUM_BYTES
        position = 0
        while (start := position + HEADER_BYTES) <= len(data):
            length = known(data[position:start])
            if length is None and (length := self._new_length(data[position:start])) is None:
                if not self._is_in_damage:
                    garbled.append(len(events))
                    events.append(b"")
                    ends.append(position)
                position = _next_header(data, position)
                self._is_in_damage = position + HEADER_BYTES > len(data)
                continue
            self._is_in_damage = False
            end = start + length
            if end > last_end:
                break
            events.append(data[start:end])
            ends.append(end)
            position = end + _CHECKSUM_BYTES
        self._pending = data[position:]
        return events, ends, garbled

    def _new_length(self, header: bytes) -> int | None:
        length = length_in(header)
        if length is not None and len(self._lengths) < _MOST_HEADERS_KEPT:
            self._lengths[header] = length
        return length


def _next_header(data: bytes, position: int) -> int:
    """Or else the first place from which one could still be completed."""
    for found in _MAY_BE_A_HEADER.finditer(data, position + 1):
        if length_in(data[found.start() : found.start() + HEADER_BYTES]) is not None:
            return found.start()
    return len(data) - HEADER_BYTES + 1
