"""Decompression that keeps everything up to the damage. The libraries' file objects lose their last buffer."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import zstandard
from isal import igzip_lib

from parsers.core import limits

_PIECE = limits.MB  # larger pieces go back to the system when freed, and fresh pages are slow
_CRUMB = 256
_ISAL_ERROR: Any = igzip_lib.IsalError  # its stub declares an instance
_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, _ISAL_ERROR)


class DamagedStreamError(Exception):
    """The bytes so far are good, and there will be no more."""


class _Zstd:
    """Gives zstandard's decompressor the bounded output of the standard library's."""

    _FEED = 2048  # four bytes can stand for 128 kB, so this yields 64 MB at the very most

    def __init__(self) -> None:
        self._inner = zstandard.ZstdDecompressor().decompressobj()
        self._waiting = memoryview(b"")

    def decompress(self, data: bytes, max_length: int) -> bytes:
        self._waiting = memoryview(data) if data else self._waiting
        pieces, size = [], 0
        while self._waiting and size < max_length and not self.eof:
            pieces.append(self._inner.decompress(self._waiting[: self._FEED]))
            self._waiting = self._waiting[self._FEED :]
            size += len(pieces[-1])
        return b"".join(pieces)

    @property
    def eof(self) -> bool:
        return self._inner.eof

    @property
    def needs_input(self) -> bool:
        return not self._waiting

    @property
    def unused_data(self) -> bytes:
        return self._inner.unused_data + bytes(self._waiting)


class _ZlibGzip:
    """Slower than ISA-L, but gives everything up to the damaged byte. For small pieces of input only."""

    needs_input = True

    def __init__(self) -> None:
        self._inner = zlib.decompressobj(zlib.MAX_WBITS | 16)

    def decompress(self, data: bytes, max_length: int) -> bytes:
        before = self._inner.copy()
        with suppress(zlib.error):
            return self._inner.decompress(data)
        pieces = []
        with suppress(zlib.error):
            for at in range(len(data)):
                pieces.append(before.decompress(data[at : at + 1]))
        if not any(pieces):
            raise zlib.error
        return b"".join(pieces)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


@dataclass(frozen=True)
class Codec:
    name: str
    magics: tuple[bytes, ...]
    decompressor: Callable[[], Any]
    careful_decompressor: Callable[[], Any] | None = None


CODECS = (
    Codec("gzip", (b"\x1f\x8b",), lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), _ZlibGzip),
    Codec("xz", (b"\xfd7zXZ\x00",), lzma.LZMADecompressor),
    Codec("bz2", tuple(b"BZh%d" % level for level in range(1, 10)), bz2.BZ2Decompressor),
    Codec("zstd", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), _Zstd),
)


def codec_of(head: bytes) -> Codec | None:
    return next((codec for codec in CODECS if head.startswith(codec.magics)), None)


def decompressed(codec: Codec, blocks: Callable[[], Iterator[bytes]]) -> Iterator[bytes]:
    """The plain bytes of all members. `blocks` starts the compressed bytes afresh each time it is called."""
    given = 0
    try:
        for piece in _members(codec, codec.decompressor, blocks()):
            given += len(piece)
            yield piece
    except _ERRORS:
        yield from _salvaged(codec, blocks(), given)
        raise DamagedStreamError(
            f"its {codec.name} data is corrupt, so the last records read may be wrong too. Copy it again"
        ) from None


def _salvaged(codec: Codec, blocks: Iterator[bytes], given: int) -> Iterator[bytes]:
    """A failing call returns none of its output, so go over the stream again in small steps."""
    crumbs = (block[at : at + _CRUMB] for block in blocks for at in range(0, len(block), _CRUMB))
    try:
        for piece in _members(codec, codec.careful_decompressor or codec.decompressor, crumbs):
            if len(piece) > given:
                yield piece[given:]
            given = max(0, given - len(piece))
    except _ERRORS:
        return
    except DamagedStreamError:
        return


def _members(codec: Codec, start: Callable[[], Any], blocks: Iterator[bytes]) -> Iterator[bytes]:
    member = None
    taken = given = 0
    for block in blocks:
        taken += len(block)
        # Tape drives and some writers pad with zeros after a member.
        while member is not None or (block := block.lstrip(b"\0")):
            member = member or start()
            piece, block = member.decompress(block, _PIECE), b""
            given += len(piece)
            if given > limits.DECOMPRESSION_FREE_BYTES + taken * limits.DECOMPRESSION_RATIO:
                raise DamagedStreamError(
                    f"expands past the limit of {limits.DECOMPRESSION_RATIO:,} to 1. If it is a log, unpack it first"
                )
            yield piece
            if member.eof:
                block, member = member.unused_data, None
            elif member.needs_input and len(piece) < _PIECE:
                break
    if member is not None:
        raise DamagedStreamError(f"ends in the middle of its {codec.name} data. Is it still being written?")
