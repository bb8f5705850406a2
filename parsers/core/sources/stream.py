"""A source's content, decompressed."""

import codecs
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO

from parsers.core import limits
from parsers.core.monitor import Monitor
from parsers.core.sources.compression import codec_of, decompressed
from parsers.core.sources.counted_file import CountedFile, DamagedStreamError, InterruptedStreamError
from parsers.core.sources.encoding import UTF_8, byte_encoding, unicode_form
from parsers.core.sources.source import Source

BLOCK_BYTES = 4 * limits.MB
HEAD_BYTES = 64 * limits.KB

_BLOCKS_WITHOUT_A_THREAD = 2  # most files end within these


class Stream:
    """Can be read once. Damage never raises: the stream ends early, and `damage` says why."""

    def __init__(self, source: Source, file: IO[bytes], monitor: Monitor) -> None:
        self.source = source
        self.monitor = monitor
        self.damage: str | None = None
        self.interrupted = False  # the damage is the file system's, and may pass
        self.verbatim = source.member is None  # offsets in the stream are offsets in the file on disk
        self._is_transcoded = False
        self._held = b""  # taken from the blocks, and not yet given out
        self._blocks: Iterator[bytes]
        self._start(self._until_damage(self._plain_blocks(CountedFile(file, monitor))))

    @cached_property
    def encoding(self) -> str:
        """That of the bytes that it gives, if they are text."""
        return UTF_8 if self._is_transcoded else byte_encoding(self.head)

    def open_as_text(self) -> None:
        """Turns UTF-16 into UTF-8 so that patterns of ASCII match. Call it before reading."""
        encoding = unicode_form(self.head)
        if encoding is None:
            return
        self.verbatim = False
        self._is_transcoded = True
        texts = codecs.iterdecode(chain([self._held], self._blocks), encoding, errors="replace")
        self._start(text.encode() for text in texts)

    def __iter__(self) -> Iterator[bytes]:
        """The remaining bytes, a few MB at a time."""
        while block := self._held or next(self._blocks, b""):
            self._held = b""
            yield block

    def read_ahead(self) -> Iterator[bytes]:
        """The remaining bytes, each block read and decompressed while the caller works on the one before."""
        for _ in range(_BLOCKS_WITHOUT_A_THREAD):
            block = next(iter(self), b"")
            if not block:
                return
            yield block
        with ThreadPoolExecutor(1, "gpulens-read") as thread:
            coming = thread.submit(self.read, BLOCK_BYTES)
            while block := coming.result():
                coming = thread.submit(self.read, BLOCK_BYTES)
                yield block

    def read(self, size: int) -> bytes:
        """Exactly `size` bytes, or fewer at the end."""
        pieces = []
        missing = size
        for block in self:
            piece, self._held = block[:missing], block[missing:]
            pieces.append(piece)
            missing -= len(piece)
            if not missing:
                break
        return b"".join(pieces)

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """The content as a file, for formats that need to seek. Packed content is copied to a temporary one."""
        if self.verbatim:
            yield Path(self.source.path)
            return
        with tempfile.NamedTemporaryFile(prefix="gpulens-") as copy:
            copy.writelines(self)
            copy.flush()
            yield Path(copy.name)

    def _start(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._held = b""
        self.head = self.read(HEAD_BYTES)
        self._held = self.head + self._held

    def _plain_blocks(self, file: CountedFile) -> Iterator[bytes]:
        block = file.read(HEAD_BYTES)
        if codec := codec_of(block):
            self.verbatim = False
            yield from decompressed(codec, file)
            return
        while block:
            yield block
            # After a short block there is hardly ever more, and room for a long one takes time to get.
            block = file.read(BLOCK_BYTES if len(block) >= HEAD_BYTES else HEAD_BYTES)

    def _until_damage(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for block in blocks:
                self.monitor.advance()
                yield block
        except DamagedStreamError as damage:
            self.damage = str(damage)
            self.interrupted = isinstance(damage, InterruptedStreamError)
