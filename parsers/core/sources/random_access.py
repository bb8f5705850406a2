"""The bytes of a binary file, by position.

They are read and not mapped: mapped pages count as resident memory, and kill the process if a job
overwrites the file meanwhile.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from isal import isal_zlib

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.monitor import Monitor
from parsers.core.sources.stream import Stream

UNBOUNDED = 1 << 62  # the size of an extent whose end is unknown

_FIRST_SEARCH_BYTES = 4096  # a search doubles its reads from this size, so that a near match costs little
_DEFLATED_READ_BYTES = MB // 16
_INFLATE_ERROR: Any = isal_zlib.error  # its stub declares an instance


@dataclass(frozen=True)
class Extent:
    """A stretch of a file, such as a member of a zip."""

    start: int
    size: int  # once inflated. It may reach past the end of a file that is cut short.
    deflated_size: int | None = None  # None if it is not compressed
    crc: int | None = None
    content: bytes | None = None  # where the file holds them in an encoding, the bytes themselves


class RandomAccessFile:
    """Made by `open_random_access`."""

    def __init__(self, file: IO[bytes], monitor: Monitor, cleanup: ExitStack) -> None:
        self.monitor = monitor
        self.size = os.fstat(file.fileno()).st_size
        self._file = file
        self._cleanup = cleanup
        self._inflated_copies: dict[Extent, IO[bytes]] = {}

    def at(self, position: int, size: int) -> bytes:
        """The bytes at a position, or fewer where the file ends. `size` may be far larger than the file."""
        return _read(self._file, position, min(size, self.size - position))

    def find(self, token: bytes, start: int) -> Iterator[int]:
        """Each position of the token from `start` on."""
        size = _FIRST_SEARCH_BYTES
        while True:
            block = self.at(start, size)
            if len(block) < len(token):
                return
            self.monitor.advance()
            found = block.find(token)
            while found >= 0:
                yield start + found
                found = block.find(token, found + 1)
            # Blocks overlap, so that a token across their border is found.
            start += len(block) - len(token) + 1
            size = min(2 * size, MB)

    def head(self, extent: Extent, size: int) -> bytes:
        """An extent's first bytes, as far as they exist, without inflating the rest."""
        size = min(size, extent.size)
        if extent.deflated_size is None:
            return self.at(extent.start, size)
        return b"".join(self._inflated_blocks(extent, size))

    def read(self, extent: Extent, offset: int, size: int) -> bytes:
        """Exactly these bytes of an extent. Raises UnreadableError if some are missing."""
        if extent.content is not None:
            data = extent.content[offset : offset + size]
        elif extent.deflated_size is None:
            data = self.at(extent.start + offset, size)
        else:
            data = _read(self._inflated_copy(extent), offset, size)
        if len(data) < size:
            raise UnreadableError(f"its data, which starts at byte {extent.start:,}, is cut short")
        return data

    def passes_checksum(self, extent: Extent) -> bool:
        """Whether an extent's bytes have its checksum. One without a checksum passes."""
        if extent.crc is None:
            return True
        crc = 0
        for offset in range(0, extent.size, MB):
            self.monitor.advance()
            block = self.read(extent, offset, min(MB, extent.size - offset))
            crc = isal_zlib.crc32(block, crc)
        return crc == extent.crc

    def delete_inflated_copies(self) -> None:
        """Free the temporary files that `read` has made so far."""
        self._cleanup.close()
        self._inflated_copies.clear()

    def _inflated_copy(self, extent: Extent) -> IO[bytes]:
        """A temporary file with the extent's content, since callers seek in it and read it several times."""
        if extent not in self._inflated_copies:
            copy = self._cleanup.enter_context(tempfile.TemporaryFile(prefix="gpulens-"))  # noqa: SIM115
            copy.writelines(self._inflated_blocks(extent, extent.size))
            self._inflated_copies[extent] = copy
        return self._inflated_copies[extent]

    def _inflated_blocks(self, extent: Extent, wanted: int) -> Iterator[bytes]:
        """An extent's first `wanted` bytes, or as many as a cut file holds.

        `zipfile` cannot do this: it needs the zip's directory, and raises on a cut or a wrong checksum.
        """
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        position = extent.start
        end = extent.start + (extent.deflated_size or 0)
        while wanted > 0 and not inflater.eof:
            self.monitor.advance()
            fresh = b""
            if not inflater.unconsumed_tail:
                fresh = self.at(position, min(_DEFLATED_READ_BYTES, end - position))
                position += len(fresh)
            try:
                block = inflater.decompress(fresh or inflater.unconsumed_tail, min(wanted, MB))
            except _INFLATE_ERROR:
                raise UnreadableError(f"its compressed data is corrupt before byte {position:,}") from None
            if not block and not fresh:
                return
            wanted -= len(block)
            yield block


@contextmanager
def open_random_access(stream: Stream) -> Iterator[RandomAccessFile]:
    with stream.as_file() as path, path.open("rb") as file, ExitStack() as cleanup:
        yield RandomAccessFile(file, stream.monitor, cleanup)


def _read(file: IO[bytes], position: int, size: int) -> bytes:
    if size <= 0:
        return b""
    file.seek(position)
    return file.read(size)
