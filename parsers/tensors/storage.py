"""The bytes of a tensor file, by position.

They are read and not mapped: mapped pages count as resident memory, and kill the process if a job
overwrites its checkpoint meanwhile.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from isal import isal_zlib

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.monitor import Monitor
from parsers.core.sources.stream import Stream
from parsers.tensors.layout import Extent

_INFLATE_ERROR: Any = isal_zlib.error  # its stub declares an instance


class TensorFile:
    def __init__(self, file: IO[bytes], monitor: Monitor, cleanup: ExitStack) -> None:
        self.monitor = monitor
        self.size = os.fstat(file.fileno()).st_size
        self._file = file
        self._scratch = cleanup
        self._inflated: dict[Extent, IO[bytes]] = {}

    def at(self, position: int, size: int) -> bytes:
        """Fewer bytes at the end of the file, however many are asked for."""
        return _read(self._file, position, min(size, self.size - position))

    def find(self, token: bytes, start: int) -> Iterator[int]:
        """Each place of the token from `start` on."""
        size = 4096
        while len(block := self.at(start, size)) >= len(token):
            self.monitor.advance()
            found = -1
            while (found := block.find(token, found + 1)) >= 0:
                yield start + found
            start, size = start + len(block) - len(token) + 1, min(2 * size, MB)

    def head(self, extent: Extent, size: int) -> bytes:
        """An extent's first bytes, as far as they exist, without inflating the rest."""
        size = min(size, extent.size)
        if extent.deflated_size is None:
            return self.at(extent.start, size)
        return b"".join(self._blocks(extent, size))

    def read(self, extent: Extent, offset: int, size: int) -> bytes:
        """Exactly these bytes of an extent."""
        if extent.deflated_size is None:
            data = self.at(extent.start + offset, size)
        else:
            data = _read(self._inflate(extent), offset, size)
        if len(data) < size:
            raise UnreadableError(f"its data, which starts at byte {extent.start:,}, is cut short")
        return data

    def passes_checksum(self, extent: Extent) -> bool:
        if extent.crc is None:
            return True
        crc = 0
        for offset in range(0, extent.size, MB):
            self.monitor.advance()
            crc = isal_zlib.crc32(self.read(extent, offset, min(MB, extent.size - offset)), crc)
        return crc == extent.crc

    def release(self) -> None:
        """Delete the inflated copies that reading has made so far."""
        self._scratch.close()
        self._inflated.clear()

    def _inflate(self, extent: Extent) -> IO[bytes]:
        """Into a temporary file, since statistics take several passes and Fortran order seeks."""
        if extent not in self._inflated:
            copy = self._scratch.enter_context(tempfile.TemporaryFile(prefix="gpulens-"))  # noqa: SIM115
            copy.writelines(self._blocks(extent, extent.size))
            self._inflated[extent] = copy
        return self._inflated[extent]

    def _blocks(self, extent: Extent, wanted: int) -> Iterator[bytes]:
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        position, end = extent.start, extent.start + (extent.deflated_size or 0)
        while wanted > 0 and not inflater.eof:
            self.monitor.advance()
            fresh = b"" if inflater.unconsumed_tail else self.at(position, min(MB // 16, end - position))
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
def opened(stream: Stream) -> Iterator[TensorFile]:
    with stream.as_file() as path, path.open("rb") as file, ExitStack() as cleanup:
        yield TensorFile(file, stream.monitor, cleanup)


def _read(file: IO[bytes], position: int, size: int) -> bytes:
    if size <= 0:
        return b""
    file.seek(position)
    return file.read(size)
