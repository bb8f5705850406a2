"""The bytes of a file as they lie on disk, with progress reported."""

import io
from typing import IO

from parsers.core.errors import cause_of
from parsers.core.limits import MB
from parsers.core.monitor import Monitor

_LONGEST_PADDING = MB


class DamagedStreamError(Exception):
    """The bytes so far are good, and there will be no more."""


class InterruptedStreamError(DamagedStreamError):
    """The damage is the file system's, and may pass."""


class CountedFile(io.RawIOBase):
    """Reports each byte to the monitor once, however often the file is rewound."""

    def __init__(self, file: IO[bytes], monitor: Monitor) -> None:
        self.position = 0
        self.at_end = False  # a read has found nothing more
        self._file = file
        self._monitor = monitor
        self._reported = 0
        self._size: int | None = None  # where it is taken to end, if not at its true end

    def readable(self) -> bool:
        return True

    def read(self, size: int) -> bytes:  # type: ignore[override]
        if self._size is not None:
            size = min(size, self._size - self.position)
        try:
            self._file.seek(self.position)
            block = self._file.read(size)
        except OSError as error:
            raise InterruptedStreamError(f"cannot be read past byte {self.position:,}: {cause_of(error)}") from None
        self.position += len(block)
        self.at_end = not block
        self._monitor.advance(max(0, self.position - self._reported))
        self._reported = max(self.position, self._reported)
        return block

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        block = self.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)

    def ignore_trailing_zeros(self) -> None:
        """Takes the file to end before the zeros with which tar and tape drives fill their last block."""
        start = self._file.seek(max(0, self._file.seek(0, io.SEEK_END) - _LONGEST_PADDING))
        self._size = start + len(self._file.read().rstrip(b"\0"))

    def rewind(self) -> None:
        self.position = 0
