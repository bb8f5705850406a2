"""The bytes of TensorBoard's and W&B's files, without protobuf's runtime."""

import json
import struct
import zlib
from collections.abc import Iterable, Mapping

import google_crc32c

_BLOCK_BYTES = 32_768
_FRAGMENT_HEADER_BYTES = 7
_FRAGMENT_TYPES = {(True, True): 1, (True, False): 2, (False, False): 3, (False, True): 4}  # by (is first, is last)


def field(number: int, value: bytes | str | int | float) -> bytes:
    """A float is a double. An integer that is 0 is left out, as protobuf does."""
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64) if value else b""
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    higher, lowest = divmod(number, 128)
    return bytes([lowest + 128]) + _varint(higher) if higher else bytes([lowest])


def scalar_event(time_s: float, step: int, tag: str, value: float) -> bytes:
    as_float32 = bytes([2 << 3 | 5]) + struct.pack("<f", value)
    return summary_event(time_s, step, field(1, tag) + as_float32)


def summary_event(time_s: float, step: int, value: bytes) -> bytes:
    return field(1, float(time_s)) + field(2, step) + field(5, field(1, value))


def event_file(events: Iterable[bytes]) -> bytes:
    records = []
    for event in (field(3, "brain.Event:2"), *events):
        length = struct.pack("<Q", len(event))
        records += [length, _checksum(length), event, _checksum(event)]
    return b"".join(records)


def _checksum(data: bytes) -> bytes:
    high, low = divmod(google_crc32c.value(data), 2**15)
    return struct.pack("<I", (high + low * 2**17 + 0xA282EAD8) % 2**32)


def items(number: int, values: Mapping[str, object]) -> bytes:
    return b"".join(field(number, field(1, key) + field(16, json.dumps(value))) for key, value in values.items())


def run_file(records: Iterable[bytes]) -> bytes:
    file = bytearray(b":W&B\xe1\xbe\x00")
    for record in records:
        rest, is_first = record, True
        while rest or is_first:
            if (left := -len(file) % _BLOCK_BYTES) < _FRAGMENT_HEADER_BYTES:
                file += bytes(left)
            room = _BLOCK_BYTES - len(file) % _BLOCK_BYTES - _FRAGMENT_HEADER_BYTES
            piece, rest = rest[:room], rest[room:]
            typed = bytes([_FRAGMENT_TYPES[is_first, not rest]]) + piece
            file += struct.pack("<IH", zlib.crc32(typed), len(piece)) + typed
            is_first = False
    return bytes(file)
