"""Cuts text into clean chunks of whole lines, whatever wrote or re-saved it."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from parsers.core import limits
from parsers.core.model.figures import Array
from parsers.core.readers.batch import QUOTED_CHARACTERS, Batch
from parsers.core.readers.lines import Chunk
from parsers.core.sources.encoding import UTF_8
from parsers.core.sources.escapes import without_escapes

# A progress bar can come before a log's first LF. Only after this much without one are CRs taken for line ends.
_LONGEST_WAIT_FOR_LF = 64 * limits.KB

_LF = ord("\n")
_CR = ord("\r")
_UP_TO_LAST_NUL = re.compile(rb"(?<![^\r\n])[^\r\n]*\0")  # from the start of a line
_CRS_BEFORE_LF = re.compile(rb"(?<!\r)\r++\n")


class Splitter:
    """Holds back the unfinished last line. Damage to the text itself is reported to `damage`."""

    def __init__(self, encoding: str = UTF_8) -> None:
        self.damage = Batch()
        self.line = 1  # the number of the next
        self._encoding = encoding
        self._held = b""
        self._seen_lf = False
        self._inside_long_line = False

    def feed(self, block: bytes) -> Chunk | None:
        """The lines that this block completes, if any."""
        if self._inside_long_line:
            block = _from_first_line_end(block)
            if not block:
                return None
            self._inside_long_line = False
        if self._waits_for_first_lf(block):
            self._held += block
            return None
        end = _end_of_last_line(block)
        if not end:
            self._hold(self._held + block)
            return None
        data = b"".join((self._held, memoryview(block)[:end]))
        self._held = block[end:]
        return self._chunk(data)

    def flush(self) -> Iterator[tuple[Chunk, bool]]:
        """Yields what was held back, and whether its last line had a line end."""
        data, self._held = self._held, b""
        end = data.rfind(b"\r") + 1
        if end:
            yield self._chunk(data[:end]), True
        if data[end:]:
            yield self._chunk(data[end:] + b"\n"), False

    def _waits_for_first_lf(self, block: bytes) -> bool:
        at_start = not self._seen_lf and self.line == 1
        return at_start and len(self._held) + len(block) < _LONGEST_WAIT_FOR_LF and b"\n" not in block

    def _hold(self, data: bytes) -> None:
        if data.endswith(b"\0"):  # a crash can leave gigabytes of NULs, and one stands for them all
            data = data.rstrip(b"\0") + b"\0"
        self._held = data
        if len(data) > limits.LINE_BYTES:
            problem = f"longer than the limit of {limits.LINE_BYTES // limits.MB} MB for a line; left out"
            self.damage.report(self.line, problem, self._quoted(data))
            self._held = b""
            self._inside_long_line = True

    def _chunk(self, data: bytes) -> Chunk:
        self._seen_lf = self._seen_lf or b"\n" in data
        if b"\r" in data:
            data = self._with_lf_line_ends(data)
        if b"\0" in data:
            data = self._without_nuls(data)
        data = without_escapes(data)
        if not data.isascii():
            data = self._as_plain_utf_8(data)
        numbers = self._count_lines(data)
        if b"\r" in data:
            data = data.replace(b"\r", b"\n")
        return Chunk(data, numbers)

    def _with_lf_line_ends(self, data: bytes) -> bytes:
        """Leaves only the CRs with which a progress bar redraws its line."""
        length = len(data)
        data = data.replace(b"\r\n", b"\n")
        if len(data) < length and b"\r\n" in data:
            data = _CRS_BEFORE_LF.sub(b"\n", data)
        return data if self._seen_lf else data.replace(b"\r", b"\n")

    def _count_lines(self, data: bytes) -> Array:
        """The number of each line. What follows a CR keeps the number of what precedes it, as in an editor."""
        codes = np.frombuffer(data, np.uint8)
        first = self.line
        self.line += int(np.count_nonzero(codes == _LF))
        if b"\r" not in data:
            return np.arange(first, self.line, dtype=np.int32)
        line_ends = codes[(codes == _LF) | (codes == _CR)]
        is_lf = line_ends == _LF
        lfs_before = np.cumsum(is_lf) - is_lf
        numbers: Array = (first + lfs_before).astype(np.int32)
        return numbers

    def _without_nuls(self, data: bytes) -> bytes:
        """Drops and reports what NULs have cut off. What follows them was written after the crash, and stays."""
        line = self.line
        counted_to = 0
        for match in _UP_TO_LAST_NUL.finditer(data):
            line += data.count(b"\n", counted_to, match.start())
            counted_to = match.start()
            lost = self._quoted(match[0]).partition("\0")[0]
            self.damage.report(line, "NUL bytes, as a crash leaves them; what stood here is lost", lost)
        return _UP_TO_LAST_NUL.sub(b"", data)

    def _as_plain_utf_8(self, data: bytes) -> bytes:
        """Without the byte order marks of joined files, and with plain spaces for non-breaking ones."""
        if self._encoding == UTF_8 and _is_plain_utf_8(data):
            return data
        text = data.decode(self._encoding, errors="backslashreplace")  # names that differ in such a byte stay apart
        return text.replace("\ufeff", "").replace("\xa0", " ").encode()

    def _quoted(self, data: bytes) -> str:
        return data[:QUOTED_CHARACTERS].decode(self._encoding, errors="replace")


def _is_plain_utf_8(data: bytes) -> bool:
    """Ten times as quick as decoding, which counts where every line has a progress bar's blocks."""
    for unwanted in ("\ufeff".encode(), "\xa0".encode()):
        if unwanted[:1] in data and unwanted in data:  # a single byte is found far sooner
            return False
    try:
        pa.array([data], pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _from_first_line_end(block: bytes) -> bytes:
    ends = [at for at in (block.find(b"\n"), block.find(b"\r")) if at >= 0]
    return block[min(ends) :] if ends else b""


def _end_of_last_line(block: bytes) -> int:
    """The offset after the last line end, or 0. A CR at the very end does not count: it may be half of a CRLF."""
    last_lf = block.rfind(b"\n")
    last_cr = block.rstrip(b"\r").rfind(b"\r", last_lf + 1)
    return max(last_lf, last_cr) + 1
