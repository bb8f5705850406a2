"""The members of a zip, found from their own headers: the directory comes last, so a cut file has none."""

import struct
from collections.abc import Callable, Iterator

from parsers.core.errors import UnreadableError
from parsers.core.limits import DECOMPRESSION_FREE_BYTES, DECOMPRESSION_RATIO
from parsers.tensors import limits
from parsers.tensors.layout import UNBOUNDED, Extent, Refused
from parsers.tensors.storage import TensorFile

MEMBER = b"PK\x03\x04"
_DESCRIPTOR, _DIRECTORY, _END = b"PK\x07\x08", b"PK\x01\x02", b"PK\x05\x06"
_HEADER = struct.Struct("<6xHH4xIIIHH")
_DESCRIPTOR_BYTES = 24  # 16 without zip64
_END_BYTES, _LONGEST_COMMENT = 22, 0xFFFF
_ENCRYPTED, _SIZES_FOLLOW = 1, 8
_STORED, _DEFLATED = 0, 8
_IN_ZIP64 = 0xFFFF_FFFF


def first_member(head: bytes) -> tuple[str, bytes]:
    """Its name and extra field; empty unless the head is a zip's."""
    if not head.startswith(MEMBER) or len(head) < _HEADER.size:
        return "", b""
    *_, name_size, extra_size = _HEADER.unpack_from(head)
    rest = head[_HEADER.size :]
    return rest[:name_size].decode(errors="replace"), rest[name_size : name_size + extra_size]


class Zip:
    """Iterating gives each member's name and extent. Afterwards `damage` says what was amiss."""

    def __init__(self, file: TensorFile, expected_size: Callable[[str], int | None] = lambda name: None) -> None:
        """PyTorch gives a member's size only after its data. An expected size saves searching for that place."""
        self.damage: str | None = None
        self._file = file
        self._expected_size = expected_size

    def __iter__(self) -> Iterator[tuple[str, Extent | Refused]]:
        position: int | None = 0
        for _ in range(2 * limits.TENSORS):
            self._file.monitor.advance()
            if position is None or len(header := self._file.at(position, _HEADER.size)) < _HEADER.size:
                self._check_end()
                return
            name, extent, end = self._member(position, header)
            if name is not None:
                yield name, extent
            position = self._next_header(end)
        raise UnreadableError(f"has more than the limit of {limits.TENSORS:,} tensors")

    def _member(self, position: int, header: bytes) -> tuple[str | None, Extent | Refused, int]:
        """The name, unless the file ends within it; the content; and where that ends."""
        flags, method, crc, packed, size, name_size, extra_size = _HEADER.unpack(header)
        text = self._file.at(position + _HEADER.size, name_size + extra_size)
        name = text[:name_size].decode(errors="replace") if len(text) >= name_size else None
        start = position + _HEADER.size + name_size + extra_size
        if _IN_ZIP64 in (packed, size):
            size, packed = _zip64_sizes(text[name_size:]) or (size, packed)
        unfinished = not packed and not self._file.at(start, 2).startswith(b"PK")
        if flags & _SIZES_FOLLOW or unfinished:
            expected = self._expected_size(name or "") if method == _STORED else None
            rest = max(0, self._file.size - start)
            if described := self._descriptor(start, expected):
                crc, packed, size = described
            elif expected is not None and rest > expected + _DESCRIPTOR_BYTES:
                return name, Refused(f"the zip is damaged after byte {start:,}, where its data starts"), start
            else:
                crc, packed, size = 0, rest, UNBOUNDED if method == _STORED else rest * DECOMPRESSION_RATIO
        checkable = start + packed <= self._file.size
        return name, _extent(start, flags, method, crc if checkable else 0, packed, size), start + packed

    def _descriptor(self, start: int, expected: int | None) -> tuple[int, int, int] | None:
        """The checksum, packed size and size that follow the data. A true one states its own distance."""
        if expected is not None and (described := self._descriptor_at(start, start + expected)):
            return described
        return next(filter(None, (self._descriptor_at(start, at) for at in self._file.find(_DESCRIPTOR, start))), None)

    def _descriptor_at(self, start: int, position: int) -> tuple[int, int, int] | None:
        data = self._file.at(position, _DESCRIPTOR_BYTES)
        layout = struct.Struct("<4xIQQ" if data[12:16] == bytes(4) or position - start >= _IN_ZIP64 else "<4xIII")
        if not data.startswith(_DESCRIPTOR) or len(data) < layout.size:
            return None
        crc, packed, size = layout.unpack_from(data)
        if position == start:
            return (0, 0, 0) if data[4:16] == bytes(12) else None
        return (crc, packed, size) if packed == position - start else None

    def _next_header(self, end: int) -> int | None:
        near = self._file.at(end, _DESCRIPTOR_BYTES + len(MEMBER))
        for gap in (16, _DESCRIPTOR_BYTES) if near.startswith(_DESCRIPTOR) else (0,):
            if near.startswith(MEMBER, gap):
                return end + gap
            if near.startswith(_DIRECTORY, gap):
                return None
        if len(near) == _DESCRIPTOR_BYTES + len(MEMBER):
            self.damage = self.damage or f"the zip is damaged at byte {end:,}, where a header should be. Copy it again"
        return next(self._file.find(MEMBER, end), None)

    def _check_end(self) -> None:
        start = max(0, self._file.size - _END_BYTES - _LONGEST_COMMENT)
        if not any(at + _END_BYTES <= self._file.size for at in self._file.find(_END, start)):
            cut = f"ends at byte {self._file.size:,}, before the end of its zip. Is it still being written?"
            self.damage = self.damage or cut


def _extent(start: int, flags: int, method: int, crc: int, packed: int, size: int) -> Extent | Refused:
    """A checksum of 0 is none: PyTorch can be told not to compute them."""
    if flags & _ENCRYPTED or method not in (_STORED, _DEFLATED):
        return Refused("is encrypted, or compressed with something other than deflate")
    if method == _STORED:
        return Extent(start, min(size, UNBOUNDED), None, crc or None)
    if size > DECOMPRESSION_FREE_BYTES + packed * DECOMPRESSION_RATIO or max(size, packed) > UNBOUNDED:
        return Refused(f"expands past the limit of {DECOMPRESSION_RATIO:,} to 1")
    return Extent(start, size, packed, crc or None)


def _zip64_sizes(extra: bytes) -> tuple[int, int] | None:
    at = 0
    while at + 20 <= len(extra):
        tag, length, size, packed = struct.unpack_from("<HHQQ", extra, at)
        if tag == 1 and length >= 16:
            return size, packed
        at += 4 + length
    return None
