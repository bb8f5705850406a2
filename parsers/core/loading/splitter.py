"""Cuts a stream of bytes into clean chunks of whole lines, whatever wrote or re-saved it."""

import re
from collections.abc import Iterator

import numpy as np

from parsers.core import limits
from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.sources.escapes import without_escapes

_PATIENCE = 64 << 10
_LF, _CR = ord("\n"), ord("\r")
_BEFORE_NULS = re.compile(rb"(?<![^\r\n])[^\r\n]*\0")
_CRLF = re.compile(rb"(?<!\r)\r++\n")
# Bytes that are not UTF-8 are taken as Latin-1.
_STRAY_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


class Splitter:
    """Holds back the unfinished last line. Damage to the text itself is reported to `damage`."""

    def __init__(self) -> None:
        self.damage = Batch()
        self.line = 1
        self.unfinished = b""
        self._seen_lf = False
        self._inside_long_line = False

    def feed(self, block: bytes) -> Chunk | None:
        if self._inside_long_line:
            end = min((at for at in (block.find(b"\n"), block.find(b"\r")) if at >= 0), default=None)
            if end is None:
                return None
            block, self._inside_long_line = block[end:], False
        # A progress bar can come before a log's first LF, so wait a while before taking CRs for line ends.
        if (
            not self._seen_lf
            and self.line == 1
            and len(self.unfinished) + len(block) < _PATIENCE
            and b"\n" not in block
        ):
            self.unfinished += block
            return None
        # A CR at the very end may be half of a CRLF.
        last_lf = block.rfind(b"\n")
        end = max(last_lf, block.rstrip(b"\r").rfind(b"\r", last_lf + 1)) + 1
        if not end:
            self._hold(self.unfinished + block)
            return None
        data = b"".join((self.unfinished, memoryview(block)[:end]))
        self.unfinished = block[end:]
        return self._chunk(data)

    def flush(self) -> Iterator[tuple[Chunk, bool]]:
        """What was held back, and whether its end is known."""
        data, self.unfinished = self.unfinished, b""
        end = data.rfind(b"\r") + 1
        if end:
            yield self._chunk(data[:end]), True
        if data[end:]:
            yield self._chunk(data[end:] + b"\n"), False

    def _hold(self, data: bytes) -> None:
        # A crash can leave gigabytes of NULs, and one stands for them all.
        self.unfinished = data.rstrip(b"\0") + b"\0" if data.endswith(b"\0") else data
        if len(self.unfinished) > limits.LINE_BYTES:
            problem = f"longer than the limit of {limits.LINE_BYTES // limits.MB} MB for a line; left out"
            self.damage.report(self.line, problem, _decoded(self.unfinished[:200]))
            self.unfinished, self._inside_long_line = b"", True

    def _chunk(self, data: bytes) -> Chunk:
        self._seen_lf = self._seen_lf or b"\n" in data
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
            data = _CRLF.sub(b"\n", data) if b"\r\n" in data else data
            data = data if self._seen_lf else data.replace(b"\r", b"\n")
        if b"\0" in data:
            data = self._without_nuls(data)
        data = without_escapes(data)
        if not data.isascii():
            data = _decoded(data).replace("\ufeff", "").replace("\xa0", " ").encode()
        numbers = self._number(data)
        return Chunk(data.replace(b"\r", b"\n") if b"\r" in data else data, numbers)

    def _number(self, data: bytes) -> Array:
        codes = np.frombuffer(data, np.uint8)
        first = self.line
        self.line += int(np.count_nonzero(codes == _LF))
        if b"\r" not in data:
            return np.arange(first, self.line, dtype=np.int32)
        is_lf = codes[(codes == _LF) | (codes == _CR)] == _LF
        numbers: Array = (first + np.cumsum(is_lf) - is_lf).astype(np.int32)
        return numbers

    def _without_nuls(self, data: bytes) -> bytes:
        """What precedes NULs on their line was cut off by them; what follows was written after the crash."""
        line, counted = self.line, 0
        for match in _BEFORE_NULS.finditer(data):
            line, counted = line + data.count(b"\n", counted, match.start()), match.start()
            lost = _decoded(match[0][:200].partition(b"\0")[0])
            self.damage.report(line, "NUL bytes, as a crash leaves them; what stood here is lost", lost)
        return _BEFORE_NULS.sub(b"", data)


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode(errors="surrogateescape").translate(_STRAY_BYTES)
