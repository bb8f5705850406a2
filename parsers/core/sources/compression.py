"""Decompression that keeps what can be decoded before any damage."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Any

from isal import igzip, igzip_lib

from parsers.core import limits
from parsers.core.sources.counted_file import CountedFile, DamagedStreamError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_READ_BYTES = limits.MB  # larger blocks go back to the system when freed, and fresh pages are slow

_ISAL_ERROR: Any = igzip_lib.IsalError  # its stub declares an instance
_CORRUPTION = (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, _ISAL_ERROR)

Opener = Callable[[Any], BufferedIOBase]


@dataclass(frozen=True)
class Codec:
    name: str
    magics: tuple[bytes, ...]
    open: Opener
    open_fast: Opener | None = None  # may lose the last bytes of a file that is cut short
    # A read that fails returns none of its bytes, so these ever smaller ones close in on corruption.
    careful_read_bytes: tuple[int, ...] = (4096, 1)
    allows_padding: bool = False  # zeros may follow its data, which `open` would take for another member


CODECS = (
    Codec("gzip", (b"\x1f\x8b",), gzip.open, open_fast=igzip.open),
    Codec("xz", (b"\xfd7zXZ\x00",), lzma.open, allows_padding=True),
    # bz2 notices corruption only at a block's end, so small reads would let the whole bad block through.
    Codec("bz2", tuple(b"BZh%d" % level for level in range(1, 10)), bz2.open, careful_read_bytes=()),
    Codec("zstd", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), zstd.open),
)


def codec_of(head: bytes) -> Codec | None:
    return next((codec for codec in CODECS if head.startswith(codec.magics)), None)


def expands_too_far(plain_bytes: int, packed_bytes: int) -> bool:
    return plain_bytes > limits.DECOMPRESSION_FREE_BYTES + packed_bytes * limits.DECOMPRESSION_RATIO


def decompressed(codec: Codec, file: CountedFile) -> Iterator[bytes]:
    """Yields the plain bytes of all members. After the last good one, damage raises DamagedStreamError."""
    if codec.allows_padding:
        file.ignore_trailing_zeros()
    unpacker = _Unpacker(file)
    try:
        yield from unpacker.blocks(codec.open_fast or codec.open, _READ_BYTES)
        intact = file.at_end  # xz and bz2 stop in silence if the first read of a later member fails
    except EOFError:
        if codec.open_fast:
            yield from unpacker.salvaged(codec.open, _READ_BYTES)
        raise DamagedStreamError(f"ends in the middle of its {codec.name} data. Is it still being written?") from None
    except _CORRUPTION:
        intact = False
    if not intact:
        for read_bytes in codec.careful_read_bytes:
            yield from unpacker.salvaged(codec.open, read_bytes)
        cause = f"its {codec.name} data is corrupt, so the last records read may be wrong too"
        raise DamagedStreamError(f"{cause}. Copy it again")


class _Unpacker:
    """Can go over a file several times, and gives each plain byte once."""

    def __init__(self, file: CountedFile) -> None:
        self._file = file
        self._given = 0

    def blocks(self, opener: Opener, read_bytes: int) -> Iterator[bytes]:
        self._file.rewind()
        with opener(self._file) as plain:
            self._skip_given(plain)
            while block := plain.read1(read_bytes):
                self._given += len(block)
                if expands_too_far(self._given, self._file.position):
                    ratio = f"{limits.DECOMPRESSION_RATIO:,} to 1"
                    raise DamagedStreamError(f"expands past the limit of {ratio}. If it is a log, unpack it first")
                yield block

    def salvaged(self, opener: Opener, read_bytes: int) -> Iterator[bytes]:
        """The blocks before damage that is already known."""
        with suppress(EOFError, *_CORRUPTION):
            yield from self.blocks(opener, read_bytes)

    def _skip_given(self, plain: BufferedIOBase) -> None:
        left = self._given
        while left and (block := plain.read1(min(left, _READ_BYTES))):
            left -= len(block)
