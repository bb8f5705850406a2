"""Decompression that keeps everything up to the damage."""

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
_CAREFUL_READ_BYTES = (4096, 1)

_ISAL_ERROR: Any = igzip_lib.IsalError  # its stub declares an instance
_CORRUPTION = (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, _ISAL_ERROR)

Opener = Callable[[Any], BufferedIOBase]


@dataclass(frozen=True)
class Codec:
    name: str
    magics: tuple[bytes, ...]
    open: Opener
    open_fast: Opener | None = None  # may lose the last bytes of a file that is cut short


CODECS = (
    Codec("gzip", (b"\x1f\x8b",), gzip.open, open_fast=igzip.open),
    Codec("xz", (b"\xfd7zXZ\x00",), lzma.open),
    Codec("bz2", tuple(b"BZh%d" % level for level in range(1, 10)), bz2.open),
    Codec("zstd", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), zstd.open),
)


def codec_of(head: bytes) -> Codec | None:
    return next((codec for codec in CODECS if head.startswith(codec.magics)), None)


def expands_too_far(plain_bytes: int, packed_bytes: int) -> bool:
    return plain_bytes > limits.DECOMPRESSION_FREE_BYTES + packed_bytes * limits.DECOMPRESSION_RATIO


def decompressed(codec: Codec, file: CountedFile) -> Iterator[bytes]:
    """Yields the plain bytes of all members. After the last good one, damage raises DamagedStreamError."""
    corrupt = f"its {codec.name} data is corrupt, so the last records read may be wrong too. Copy it again"
    unpacker = _Unpacker(file)
    try:
        yield from unpacker.blocks(codec.open_fast or codec.open, _READ_BYTES)
    except EOFError:
        if codec.open_fast:
            yield from unpacker.salvaged(codec.open, _READ_BYTES)
        raise DamagedStreamError(f"ends in the middle of its {codec.name} data. Is it still being written?") from None
    except _CORRUPTION:
        # A read that fails returns none of its bytes, so close in on the damage with ever smaller reads.
        for read_bytes in _CAREFUL_READ_BYTES:
            yield from unpacker.salvaged(codec.open, read_bytes)
        raise DamagedStreamError(corrupt) from None
    if not file.at_end:  # xz and bz2 stop in silence at a later member that begins badly
        raise DamagedStreamError(corrupt)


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
