"""The members of a zip, found from their own headers: the directory comes last, so a cut file has none.

A member is a header, its name, an extra field and its data. A writer that cannot seek back leaves the sizes out of
the header, and puts them into a *descriptor* after the data.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from parsers.core.limits import DECOMPRESSION_FREE_BYTES, DECOMPRESSION_RATIO, MB
from parsers.core.sources.random_access import UNBOUNDED, Extent, RandomAccessFile

# The signatures that begin each part of a zip.
_MEMBER = b"PK\x03\x04"
_DESCRIPTOR = b"PK\x07\x08"
_DIRECTORY = b"PK\x01\x02"
_END = b"PK\x05\x06"

_HEADER_LAYOUT = struct.Struct("<6xHH4xIIIHH")
_DESCRIPTOR_LAYOUT = struct.Struct("<4xIII")
_ZIP64_DESCRIPTOR_LAYOUT = struct.Struct("<4xIQQ")
_ZIP64_FIELD_LAYOUT = struct.Struct("<HHQQ")  # tag, length, size, packed size
_LONGEST_DESCRIPTOR = _ZIP64_DESCRIPTOR_LAYOUT.size
_END_BYTES = 22
_LONGEST_COMMENT = 0xFFFF  # which follows the end record
_LONGEST_NAME = 1024  # that a search looks at

_ENCRYPTED, _SIZES_FOLLOW = 1, 8  # flags
_STORED, _DEFLATED = 0, 8  # methods
_IN_ZIP64 = 0xFFFF_FFFF  # stands for a size that is in the extra field
_ZIP64_TAG = 1


@dataclass(frozen=True)
class UnreadableMember:
    reason: str


class _MemberHeader(NamedTuple):
    flags: int
    method: int
    crc: int
    packed_size: int
    size: int
    name_size: int
    extra_size: int


class _Descriptor(NamedTuple):
    """The checksum and sizes of a member's data, wherever they were found."""

    crc: int
    packed_size: int
    size: int


class _ZipMember(NamedTuple):
    name: str | None  # None if the file ends within it
    content: Extent | UnreadableMember
    end: int


def may_be_zip(head: bytes) -> bool:
    """Whether a file begins as a zip does, however little of it there is."""
    return _MEMBER.startswith(head[: len(_MEMBER)])


def first_member(head: bytes) -> tuple[str, bytes]:
    """The first member's name and extra field. Both are empty unless the head is a zip's."""
    if not head.startswith(_MEMBER) or len(head) < _HEADER_LAYOUT.size:
        return "", b""
    header = _MemberHeader(*_HEADER_LAYOUT.unpack_from(head))
    rest = head[_HEADER_LAYOUT.size :]
    name = rest[: header.name_size].decode(errors="replace")
    extra = rest[header.name_size : header.name_size + header.extra_size]
    return name, extra


def find_member(file: RandomAccessFile, start: int, name: re.Pattern[str]) -> int | None:
    """Where the next header with such a name lies, in whichever zip."""
    for position in file.find(_MEMBER, start):
        found, _ = first_member(file.at(position, _HEADER_LAYOUT.size + _LONGEST_NAME))
        if name.fullmatch(found):
            return position
    return None


class ZipMembers:
    """Iterating gives each member's name and extent, for as long as the caller goes on.

    Afterwards `damage` says what was first found wrong with the zip itself, and `end` where it ends, if it does.
    `expected_size` may tell a member's size from its name, which saves searching its data for the descriptor.
    """

    def __init__(
        self, file: RandomAccessFile, start: int = 0, expected_size: Callable[[str], int | None] = lambda name: None
    ) -> None:
        self.damage: str | None = None
        self.position = start  # of the last member's header
        self.end: int | None = None
        self._directory: int | None = None
        self._file = file
        self._expected_size = expected_size

    def __iter__(self) -> Iterator[tuple[str, Extent | UnreadableMember]]:
        position: int | None = self.position
        while position is not None:
            self.position = position
            self._file.monitor.advance()
            member = self._member_at(position)
            if member is None:
                break
            if member.name is not None:
                yield member.name, member.content
            position = self._next_header(member.end)
        self._check_end()

    def _member_at(self, position: int) -> _ZipMember | None:
        """The member whose header is at a position; None if the file ends within that header."""
        fixed_part = self._file.at(position, _HEADER_LAYOUT.size)
        if len(fixed_part) < _HEADER_LAYOUT.size:
            return None
        header = _MemberHeader(*_HEADER_LAYOUT.unpack(fixed_part))
        name_start = position + _HEADER_LAYOUT.size
        start = name_start + header.name_size + header.extra_size
        name_and_extra = self._file.at(name_start, start - name_start)
        name = None
        if len(name_and_extra) >= header.name_size:
            name = name_and_extra[: header.name_size].decode(errors="replace")

        descriptor = _stated_in_header(header, extra=name_and_extra[header.name_size :])
        # A writer that died within a member has left its size at 0, and yet data follows.
        unfinished = not descriptor.packed_size and not self._file.at(start, 2).startswith(b"PK")
        if header.flags & _SIZES_FOLLOW or unfinished:
            following = self._stated_after_data(name or "", header.method, start)
            if following is None:
                damaged = UnreadableMember(f"the zip is damaged after byte {start:,}, where its data starts")
                return _ZipMember(name, damaged, end=start)
            descriptor = following

        end = start + descriptor.packed_size
        if end > self._file.size:
            descriptor = descriptor._replace(crc=0)  # a part cannot be checked
        return _ZipMember(name, _extent(start, header, descriptor), end)

    def _stated_after_data(self, name: str, method: int, start: int) -> _Descriptor | None:
        """The descriptor after the data at `start`. Without one, the member is taken to be cut by the file's end.

        None if it cannot be cut, because the file goes on past the member's expected size.
        """
        expected = self._expected_size(name) if method == _STORED else None
        if descriptor := self._find_descriptor(start, expected):
            return descriptor
        rest = max(0, self._file.size - start)
        if expected is not None and rest > expected + _LONGEST_DESCRIPTOR:
            return None
        size = UNBOUNDED if method == _STORED else rest * DECOMPRESSION_RATIO
        return _Descriptor(crc=0, packed_size=rest, size=size)

    def _find_descriptor(self, start: int, expected_size: int | None) -> _Descriptor | None:
        if expected_size is not None:
            descriptor = self._descriptor_at(start + expected_size, start)
            if descriptor:
                return descriptor
        for position in self._file.find(_DESCRIPTOR, start):
            descriptor = self._descriptor_at(position, start)
            if descriptor:
                return descriptor
        return None

    def _descriptor_at(self, position: int, data_start: int) -> _Descriptor | None:
        """The descriptor at a position, if it is a true one, which states its own distance from the data's start."""
        data = self._file.at(position, _LONGEST_DESCRIPTOR)
        distance = position - data_start
        # Under 4 GB, the upper half of a zip64 packed size is zeros, where the short form has the size.
        is_zip64 = data[12:16] == bytes(4) or distance >= _IN_ZIP64
        layout = _ZIP64_DESCRIPTOR_LAYOUT if is_zip64 else _DESCRIPTOR_LAYOUT
        if not data.startswith(_DESCRIPTOR) or len(data) < layout.size:
            return None
        if distance == 0:
            is_empty_member = data[4:16] == bytes(12)
            return _Descriptor(crc=0, packed_size=0, size=0) if is_empty_member else None
        descriptor = _Descriptor(*layout.unpack_from(data))
        return descriptor if descriptor.packed_size == distance else None

    def _next_header(self, end: int) -> int | None:
        """Where the next member begins, after data that ends at `end`; None if that was the last."""
        wanted = _LONGEST_DESCRIPTOR + len(_MEMBER)
        following = self._file.at(end, wanted)
        gaps = [0]
        if following.startswith(_DESCRIPTOR):
            gaps = [_DESCRIPTOR_LAYOUT.size, _ZIP64_DESCRIPTOR_LAYOUT.size]
        for gap in gaps:
            if following.startswith(_MEMBER, gap):
                return end + gap
            if following.startswith(_DIRECTORY, gap):
                self._directory = end + gap
                return None
        if len(following) == wanted:  # otherwise the file is cut, which `_check_end` reports
            self._report(f"the zip is damaged at byte {end:,}, where a header should be. Copy it again")
        return next(self._file.find(_MEMBER, end), None)

    def _check_end(self) -> None:
        earliest = self._directory or max(self.position, self._file.size - _END_BYTES - _LONGEST_COMMENT)
        record = next(self._file.find(_END, earliest), self._file.size)
        if record + _END_BYTES > self._file.size:
            self._report(f"ends at byte {self._file.size:,}, before the end of its zip. Is it still being written?")
            return
        if self._directory is None or _MEMBER in self._file.at(self._directory, min(record - self._directory, MB)):
            return  # it may be the end of a later zip
        comment_bytes = int.from_bytes(self._file.at(record + _END_BYTES - 2, 2), "little")
        self.end = record + _END_BYTES + comment_bytes

    def _report(self, damage: str) -> None:
        if self.damage is None:
            self.damage = damage


def _stated_in_header(header: _MemberHeader, extra: bytes) -> _Descriptor:
    if _IN_ZIP64 in (header.packed_size, header.size):
        offset = 0
        while offset + _ZIP64_FIELD_LAYOUT.size <= len(extra):
            tag, length, size, packed_size = _ZIP64_FIELD_LAYOUT.unpack_from(extra, offset)
            has_both_sizes = length >= 16
            if tag == _ZIP64_TAG and has_both_sizes:
                return _Descriptor(header.crc, packed_size, size)
            offset += 4 + length  # the length leaves out itself and the tag
    return _Descriptor(header.crc, header.packed_size, header.size)


def _extent(start: int, header: _MemberHeader, descriptor: _Descriptor) -> Extent | UnreadableMember:
    if header.flags & _ENCRYPTED or header.method not in (_STORED, _DEFLATED):
        return UnreadableMember("is encrypted, or compressed with something other than deflate")
    size, packed_size = descriptor.size, descriptor.packed_size
    crc = descriptor.crc or None  # PyTorch can be told not to compute checksums, and then writes 0
    if header.method == _STORED:
        return Extent(start, min(size, UNBOUNDED), crc=crc)
    allowed = DECOMPRESSION_FREE_BYTES + packed_size * DECOMPRESSION_RATIO
    if size > allowed or max(size, packed_size) > UNBOUNDED:
        return UnreadableMember(f"expands past the limit of {DECOMPRESSION_RATIO:,} to 1")
    return Extent(start, size, deflated_size=packed_size, crc=crc)
