"""A source's content as plain bytes: decompressed, and in UTF-8 if it was UTF-16."""

import codecs
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO

from parsers.core import limits
from parsers.core.errors import cause_of
from parsers.core.monitor import Monitor
from parsers.core.sources.compression import DamagedStreamError, codec_of, decompressed
from parsers.core.sources.source import Source

BLOCK_BYTES = 4 * limits.MB
HEAD_BYTES = 64 << 10

_UTF16 = {
    "utf-16-le": re.compile(rb"(?:\xff\xfe(?:..){0,8}?)?(?:[\t-~]\0){8}", re.DOTALL),
    "utf-16-be": re.compile(rb"(?:\xfe\xff(?:..){0,8}?)?(?:\0[\t-~]){8}", re.DOTALL),
}


class Stream:
    """Can be read once. Damage never raises: the stream ends early, and `damage` says why."""

    def __init__(self, source: Source, file: IO[bytes], monitor: Monitor) -> None:
        self.source = source
        self.monitor = monitor
        self.damage: str | None = None
        self.interrupted = False  # the damage is the file system's, and may pass
        self.verbatim = source.member is None  # offsets in the stream are offsets in the file on disk
        self._file = file
        self._reached = 0
        self._blocks = self._plain_blocks()
        self._held = b""
        self._held = self.read(HEAD_BYTES) + self._held
        self.head = self._held[:HEAD_BYTES]

    def __iter__(self) -> Iterator[bytes]:
        """The remaining bytes, a few MB at a time."""
        while block := self._held or next(self._blocks, b""):
            self._held = b""
            yield block

    def read_ahead(self) -> Iterator[bytes]:
        """The same in full blocks, each read and decompressed while the caller works on the one before."""
        yield from islice(self, 2)  # most files end here
        with ThreadPoolExecutor(1, "gpulens-read") as thread:
            coming = thread.submit(self.read, BLOCK_BYTES)
            while block := coming.result():
                coming = thread.submit(self.read, BLOCK_BYTES)
                yield block

    def read(self, size: int) -> bytes:
        """Exactly `size` bytes, or fewer at the end."""
        pieces, have = [], 0
        for block in self:
            pieces.append(block[: size - have])
            self._held = block[size - have :]
            have += len(pieces[-1])
            if have == size:
                break
        return b"".join(pieces)

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """For formats that need to seek: the file itself or, if it is packed, a temporary copy."""
        if self.verbatim:
            yield Path(self.source.path)
            return
        with tempfile.NamedTemporaryFile(prefix="gpulens-") as copy:
            copy.writelines(self)
            copy.flush()
            yield Path(copy.name)

    def _plain_blocks(self) -> Iterator[bytes]:
        try:
            first, blocks = _peeked(self._raw_blocks(BLOCK_BYTES))
            if codec := codec_of(first):
                self.verbatim = False
                first, blocks = _peeked(decompressed(codec, lambda: self._raw_blocks(BLOCK_BYTES // 16)))
            if encoding := next((name for name, look in _UTF16.items() if look.match(first)), None):
                self.verbatim = False
                first, blocks = _peeked(text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))
            if first.startswith(codecs.BOM_UTF8):
                self.verbatim = False
                blocks = chain([next(blocks)[len(codecs.BOM_UTF8) :]], blocks)
            for block in filter(None, blocks):
                self.monitor.advance()
                yield block
        except DamagedStreamError as damage:
            self.damage = str(damage)

    def _raw_blocks(self, size: int) -> Iterator[bytes]:
        position = 0
        try:
            self._file.seek(0)
            while block := self._file.read(size if position else HEAD_BYTES):
                position += len(block)
                self.monitor.advance(max(0, position - self._reached))
                self._reached = max(position, self._reached)
                yield block
        except OSError as error:
            self.interrupted = True
            raise DamagedStreamError(f"cannot be read past byte {position:,}: {cause_of(error)}") from None


def _peeked(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    first = next(filter(None, blocks), b"")
    return first, chain([first], blocks)
