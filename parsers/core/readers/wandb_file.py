"""A Weights & Biases run file: protobuf records, in fragments, in blocks of 32 kB.

The schema leaves out the records of the environment, with its addresses and arguments, so nothing can show them.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from parsers.core.limits import MB
from parsers.core.readers.protobufs import message_classes, parsed, text_of
from parsers.core.sources.escapes import without_escapes

MAGIC = b":W&B\xe1\xbe"

_SCHEMA = {
    "Record": "2 History history, 4 Output old_output, 5 Config config, 7 Stats stats, 13 Output output, "
    "17 Run run, 18 Exit exit",
    "Item": "1 bytes key, 2 bytes* path, 16 bytes json",
    "History": "1 Item* items",
    "Config": "1 Item* items",
    "Stats": "2 Time time, 3 Item* items",
    "Time": "1 int64 seconds, 2 int32 nanos",
    "Output": "1 int32 stream, 3 bytes text",
    "Run": "3 bytes project, 4 Config config, 8 bytes name",
    "Exit": "1 int32 code",
}
_FILE_HEADER_BYTES = 7
_BLOCK_BYTES = 32_768
_FRAGMENT = struct.Struct("<IHB")  # checksum, length and type
_WHOLE, _FIRST, _MIDDLE, _LAST = range(1, 5)
_LONGEST_RECORD = 256 * MB
_LONGEST_CONSOLE_LINE = 65_536


@cache
def _record_class() -> Any:
    return message_classes(_SCHEMA)["Record"]


def key_of(item: Any) -> str:
    return (item.key or b".".join(item.path)).decode(errors="replace")


def values_in(items: Any) -> dict[str, Any]:
    """A value whose JSON is damaged is None."""
    return {key_of(item): _value_of(item.json) for item in items}


def _value_of(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class Entry(NamedTuple):
    """A record or a line of the console; neither where the file is damaged. Its number stands in for a line's."""

    number: int
    record: Any = None
    console: str | None = None


class WandbEntries:
    """Fed the file's bytes in any pieces. The console comes in pieces too, which it joins for each stream."""

    def __init__(self) -> None:
        self.count = 0
        self._records = _Records()
        self._unfinished: dict[int, bytes] = {}  # the last line of each stream

    @property
    def is_cut(self) -> bool:
        return self._records.is_cut

    def feed(self, block: bytes) -> Iterator[Entry]:
        for record in self._records.feed(block):
            if record is None:
                yield self._numbered()
            elif record.HasField("output") or record.HasField("old_output"):
                yield from self._console(record.output if record.HasField("output") else record.old_output)
            elif record.ListFields():
                if record.HasField("exit"):
                    yield from self.flush()
                yield self._numbered(record)

    def flush(self) -> Iterator[Entry]:
        unfinished, self._unfinished = self._unfinished, {}
        yield from map(self._line, filter(None, unfinished.values()))

    def _console(self, output: Any) -> Iterator[Entry]:
        *lines, rest = (self._unfinished.get(output.stream, b"") + output.text).split(b"\n")
        self._unfinished[output.stream] = rest[-_LONGEST_CONSOLE_LINE:]
        yield from map(self._line, lines)

    def _line(self, line: bytes) -> Entry:
        last_state = without_escapes(line).rstrip(b"\r").rpartition(b"\r")[2]  # of a progress bar
        return self._numbered(console=text_of(last_state.replace(b"\0", b"")))

    def _numbered(self, record: Any = None, console: str | None = None) -> Entry:
        self.count += 1
        return Entry(self.count, record, console)


class _Records:
    """Joins fragments into records."""

    def __init__(self) -> None:
        self._pending = b""
        self._offset = 0  # of the pending bytes, in the file
        self._skip = _FILE_HEADER_BYTES
        self._fragments: list[bytes] | None = None  # of the record that is under way
        self._is_in_damage = False

    @property
    def is_cut(self) -> bool:
        return bool(self._pending.strip(b"\0") or self._fragments)

    def feed(self, block: bytes) -> Iterator[Any]:
        """Yields each record, and None once for each damaged stretch."""
        for data in self._payloads(block):
            record = None if data is None else parsed(_record_class(), data)
            if record is not None or not self._is_in_damage:
                yield record
            self._is_in_damage = record is None

    def _payloads(self, block: bytes) -> Iterator[bytes | None]:
        data, position = self._pending + block, self._skip
        while position + _FRAGMENT.size <= len(data):
            block_end = position + _BLOCK_BYTES - (self._offset + position) % _BLOCK_BYTES
            if block_end - position < _FRAGMENT.size:  # padding
                position = block_end
            elif fragment := _fragment_at(data, position, block_end):
                type, payload = fragment
                position += _FRAGMENT.size + len(payload)
                yield from self._joined(type, payload)
            elif (next_good := _next_fragment(data, position, block_end)) is None:
                break  # until more has been written
            else:
                if any(data[position:next_good]):
                    self._fragments = None
                    yield None
                position = next_good
        taken = min(position, len(data))
        self._pending, self._offset, self._skip = data[taken:], self._offset + taken, position - taken

    def _joined(self, type: int, payload: bytes) -> Iterator[bytes | None]:
        if type in (_WHOLE, _FIRST):
            if self._fragments:
                yield None
            self._fragments = []
        if self._fragments is None or len(self._fragments) * _BLOCK_BYTES > _LONGEST_RECORD:
            self._fragments = None
            yield None
            return
        self._fragments.append(payload)
        if type in (_WHOLE, _LAST):
            fragments, self._fragments = self._fragments, None
            yield b"".join(fragments)


def _fragment_at(data: bytes, position: int, block_end: int) -> tuple[int, bytes] | None:
    checksum, length, type = _FRAGMENT.unpack_from(data, position)
    start = position + _FRAGMENT.size
    if not _WHOLE <= type <= _LAST or start + length > min(block_end, len(data)):
        return None
    return (type, data[start : start + length]) if zlib.crc32(data[start - 1 : start + length]) == checksum else None


def _next_fragment(data: bytes, position: int, block_end: int) -> int | None:
    """After damage, the next place whose checksum holds, so that a block's other records are not lost with it."""
    for later in range(position + 1, min(block_end, len(data)) - _FRAGMENT.size + 1):
        if _fragment_at(data, later, block_end):
            return later
    return block_end if block_end <= len(data) else None
