"""Tar and zip archives, read in place: nothing is ever unpacked to a path that an archive names."""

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
from typing import IO

from parsers.core import limits
from parsers.core.errors import UnreadableError
from parsers.core.monitor import Monitor
from parsers.core.sources.source import Source, printable_name
from parsers.core.sources.stream import BLOCK_BYTES, Stream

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


def is_archive(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar"


def members(archive: Stream) -> Iterator[Stream]:
    """Each regular file in turn; a stream is good until the next is asked for. Damage ends in `archive.damage`."""
    entries = _zip_entries(archive) if archive.head.startswith(b"PK") else _tar_entries(archive)
    seen: Counter[str] = Counter()
    try:
        for count, (name, size, content) in enumerate(entries):
            if count == limits.FILES:
                raise UnreadableError(f"has more than the limit of {limits.FILES:,} files; the rest were not read")
            # `tar r` appends a newer file under the same name, and each is a run of its own.
            plain = name.removeprefix("./").lstrip("/")
            seen[plain] += 1
            yield from _member(archive, plain if seen[plain] == 1 else f"{plain}#{seen[plain]}", size, content)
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


def _member(archive: Stream, name: str, size: int, content: IO[bytes]) -> Iterator[Stream]:
    outer = archive.source
    if size > limits.DECOMPRESSION_FREE_BYTES + outer.identity.size * limits.DECOMPRESSION_RATIO:
        raise UnreadableError(f"{printable_name(name)} expands past the limit of {limits.DECOMPRESSION_RATIO:,} to 1")
    shown = f"{outer.name}/{printable_name(name)}"
    source = Source(shown, outer.path, outer.identity._replace(size=size), member=name)
    # A member may be compressed itself, and recovering from damage there needs to seek.
    with tempfile.SpooledTemporaryFile(16 * BLOCK_BYTES, prefix="gpulens-") as copy:
        try:
            shutil.copyfileobj(content, copy, tarfile.BLOCKSIZE * 128)
            damage = None if copy.tell() >= size else "its archive ends in the middle of it"
        except _ERRORS as error:
            damage = f"its archive is damaged here ({error})"
        stream = Stream(source, copy, _Uncounted(archive.monitor))
        stream.damage = stream.damage or damage
        yield stream


class _Uncounted(Monitor):
    """Progress is the archive's own, but a member's reader must still be able to stop."""

    def __init__(self, outer: Monitor) -> None:
        super().__init__()
        self._outer = outer

    def advance(self, amount: int = 0) -> None:
        self._outer.advance()


def _tar_entries(archive: Stream) -> Iterator[tuple[str, int, IO[bytes]]]:
    with tarfile.open(fileobj=archive, mode="r|", bufsize=1 << 16) as tar:  # type: ignore[call-overload]
        for entry in tar:
            if entry.isreg() and not entry.issparse():
                yield entry.name, entry.size, _Slice(tar.fileobj, entry.size)  # type: ignore[misc]


class _Slice:
    """The next bytes of a tar. Unlike `extractfile`, it gives what there is of a member that is cut short."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._left = file, size

    def read(self, size: int) -> bytes:
        data = self._file.read(min(size, self._left))
        self._left -= len(data)
        return data


def _zip_entries(archive: Stream) -> Iterator[tuple[str, int, IO[bytes]]]:
    with archive.as_file() as path, zipfile.ZipFile(path) as bundle:
        for entry in bundle.infolist():
            archive.monitor.advance(entry.compress_size)
            if not entry.filename.endswith("/"):
                try:
                    content = bundle.open(entry)
                except _ERRORS as error:
                    archive.damage = archive.damage or f"its member {entry.filename!r} cannot be read ({error})"
                    continue
                with content:
                    yield entry.filename, entry.file_size, content
