"""Tar and zip archives. Each member in turn is copied to a nameless temporary file, and never to a path of its own."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from parsers.core import limits
from parsers.core.errors import UnreadableError
from parsers.core.monitor import Monitor
from parsers.core.sources.compression import expands_too_far
from parsers.core.sources.source import Source, printable_name
from parsers.core.sources.stream import Stream

_ZIP_MAGIC = b"PK\x03\x04"
_TAR_MAGIC = b"ustar"
_TAR_MAGIC_OFFSET = 257
_TAR_BUFFER_BYTES = 64 * 1024  # tarfile copies the rest of its buffer at each read
_COPY_BYTES = 64 * limits.KB
_LARGEST_MEMBER_IN_MEMORY = 64 * limits.MB

# What tarfile and zipfile raise for bad data; a bad offset is an OSError, and an encrypted member a RuntimeError.
_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class _Member(NamedTuple):
    name: str
    size: int
    content: IO[bytes]


def is_archive(head: bytes) -> bool:
    return head.startswith(_ZIP_MAGIC) or head.startswith(_TAR_MAGIC, _TAR_MAGIC_OFFSET)


def members(archive: Stream) -> Iterator[Stream]:
    """Yields each regular file. A stream is good until the next is asked for, and damage goes to `archive.damage`."""
    listed = _zip_members(archive) if archive.head.startswith(_ZIP_MAGIC) else _tar_members(archive)
    seen: Counter[str] = Counter()
    try:
        for count, member in enumerate(listed):
            if count == limits.FILES:
                raise UnreadableError(f"has more than the limit of {limits.FILES:,} files; the rest were not read")
            name = member.name.removeprefix("./").lstrip("/")
            seen[name] += 1
            if seen[name] > 1:  # `tar r` appends a newer file under the same name, and each is a run of its own
                name = f"{name}#{seen[name]}"
            with _opened(archive, member._replace(name=name)) as stream:
                yield stream
    except UnreadableError as error:
        archive.damage = archive.damage or str(error)
    except _ERRORS as error:
        archive.damage = archive.damage or f"the archive is cut short or damaged ({error})"


@contextmanager
def open_source(source: Source, monitor: Monitor) -> Iterator[Stream]:
    with Path(source.path).open("rb") as file:
        stream = Stream(replace(source, member=None), file, monitor)
        if source.member is None:
            yield stream
            return
        for member in members(stream):
            if member.source.member == source.member:
                yield member
                return
    raise UnreadableError("is no longer in its archive")


@contextmanager
def _opened(archive: Stream, member: _Member) -> Iterator[Stream]:
    outer, name = archive.source, printable_name(member.name)
    if expands_too_far(member.size, outer.identity.size):
        raise UnreadableError(f"{name} expands past the limit of {limits.DECOMPRESSION_RATIO:,} to 1")
    identity = outer.identity._replace(size=member.size)
    source = Source(f"{outer.name}/{name}", outer.path, identity, member=member.name)
    # A member may be compressed itself, and recovering from damage there needs to seek.
    with tempfile.SpooledTemporaryFile(_LARGEST_MEMBER_IN_MEMORY, prefix="gpulens-") as copy:
        damage = _copy(member, copy)
        stream = Stream(source, copy, _MemberMonitor(archive.monitor))
        stream.damage = stream.damage or damage
        yield stream


def _copy(member: _Member, file: IO[bytes]) -> str | None:
    """Copies as much of the member as there is, and returns the damage if that is not all."""
    try:
        shutil.copyfileobj(member.content, file, _COPY_BYTES)
    except _ERRORS as error:
        return f"its archive is damaged here ({error})"
    return "its archive ends in the middle of it" if file.tell() < member.size else None


class _MemberMonitor(Monitor):
    """Passes on cancellation, and no progress: the archive has counted these bytes."""

    def __init__(self, outer: Monitor) -> None:
        super().__init__()
        self._outer = outer

    def advance(self, amount: int = 0) -> None:
        self._outer.advance()


def _tar_members(archive: Stream) -> Iterator[_Member]:
    with tarfile.open(fileobj=archive, mode="r|", bufsize=_TAR_BUFFER_BYTES) as tar:  # type: ignore[call-overload]
        for entry in tar:
            if entry.isreg() and not entry.issparse():
                yield _Member(entry.name, entry.size, _TarContent(tar.fileobj, entry.size))  # type: ignore[arg-type]


class _TarContent:
    """The next bytes of a tar. Unlike `extractfile`, it gives what there is of a member that is cut short."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file = file
        self._left = size

    def read(self, size: int) -> bytes:
        data = self._file.read(min(size, self._left))
        self._left -= len(data)
        return data


def _zip_members(archive: Stream) -> Iterator[_Member]:
    with archive.as_file() as path, zipfile.ZipFile(path) as bundle:
        for entry in bundle.infolist():
            archive.monitor.advance(entry.compress_size)
            if entry.filename.endswith("/"):
                continue
            try:
                content = bundle.open(entry)
            except _ERRORS as error:
                archive.damage = archive.damage or f"its member {entry.filename!r} cannot be read ({error})"
                continue
            with content:
                yield _Member(entry.filename, entry.file_size, content)
