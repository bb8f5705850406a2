"""The text of an input, with its lines numbered exactly as its readers number them."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import accumulate, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.errors import GpulensError, UnreadableError, cause_of
from parsers.core.limits import MB
from parsers.core.loading.formats import readers_for
from parsers.core.model.figures import Array
from parsers.core.readers.base import RecordReader
from parsers.core.readers.lines import Chunk
from parsers.core.readers.splitter import Splitter
from parsers.core.secrets import SECRET, WITHOUT_THE_VALUE
from parsers.core.sources.stream import Stream
from parsers.core.tables.data import Data

BYTES_AROUND = 128 * MB  # on each side of the line asked for
_LINES_IN_A_BLOCK = 5000
_LINE_BREAK = re.compile(r"[\r\n\0]")
_FENCE = "\x1f"  # no line on screen has it


def excerpt(data: Data, file: str, line: int, bytes_around: int = BYTES_AROUND) -> pd.DataFrame:
    """The columns `line` and `text`, and `is_whole`, which says whether these are all of the file's lines."""
    try:
        with data.open(file) as stream:
            data.monitor.start("Reading the log", stream.source.identity.size)
            chunks, is_whole = _chunks_around(stream, line, bytes_around)
    except OSError as error:
        raise GpulensError(f"{file}: {cause_of(error)}") from None
    except UnreadableError as error:
        raise GpulensError(f"{file}: {error}") from None
    numbers = np.concatenate([np.zeros(0, np.int64), *(chunk.numbers for chunk in chunks)])
    texts = pa.chunked_array([_shown(chunk) for chunk in chunks], pa.string())
    frame = pd.DataFrame({"line": numbers, "text": pd.array(texts, dtype="str"), "is_whole": is_whole})
    return _without_overdrawn(frame, line)


def lines_matching(texts: "pd.Series[str]", pattern: re.Pattern[str]) -> Array:
    """The positions of the lines in which the pattern occurs."""
    return np.flatnonzero(texts.str.contains(pattern.pattern, case=not pattern.flags & re.IGNORECASE))


def spans_matching(text: str, pattern: re.Pattern[str]) -> list[tuple[int, int]]:
    """Where the pattern occurs in a line. As in `lines_matching`, RE2 does the work, which cannot take for ever."""
    flags = "(?i)" if pattern.flags & re.IGNORECASE else ""
    try:
        fenced = pc.replace_substring_regex(text, flags + pattern.pattern, f"{_FENCE}\\0{_FENCE}").as_py()
    except pa.ArrowInvalid:  # it looks around or back, which only Python's own engine can
        return [match.span() for match in pattern.finditer(text)]
    ends = list(accumulate(map(len, fenced.split(_FENCE))))
    return list(zip(ends[::2], ends[1::2], strict=False))


def _chunks_around(stream: Stream, line: int, bytes_around: int) -> tuple[list[Chunk], bool]:
    """The chunk with the line and those near it, and whether they are all."""
    kept: deque[Chunk] = deque()
    bytes_before = bytes_after = 0
    is_whole = True
    for chunk in _chunks(stream):
        if bytes_after > bytes_around:
            return list(kept), False
        kept.append(chunk)
        if chunk.numbers[0] > line:
            bytes_after += len(chunk.data)
        elif chunk.numbers[-1] < line:
            bytes_before += len(chunk.data)
            while bytes_before - len(kept[0].data) > bytes_around:
                bytes_before -= len(kept.popleft().data)
                is_whole = False
    return list(kept), is_whole


def _chunks(stream: Stream) -> Iterator[Chunk]:
    binary_logs = (reader for reader in readers_for(None, RecordReader) if not reader.companion)
    reader = next((reader for reader in binary_logs if reader.score(stream.head, stream.source.name)), None)
    if reader is None:
        stream.open_as_text()
    splitter = Splitter(stream.encoding)
    yield from filter(None, map(splitter.feed, _in_blocks(reader.as_text(stream)) if reader else stream))
    yield from (chunk for chunk, _ in splitter.flush())


def _in_blocks(lines: Iterator[str]) -> Iterator[bytes]:
    while block := list(islice(lines, _LINES_IN_A_BLOCK)):
        yield "".join(f"{_LINE_BREAK.sub(' ', line)}\n" for line in block).encode(errors="replace")


def _shown(chunk: Chunk) -> pa.Array:
    texts = chunk.lines.text
    return pc.replace_substring_regex(texts, SECRET, WITHOUT_THE_VALUE) if chunk.has(SECRET) else texts


def _without_overdrawn(frame: pd.DataFrame, line: int) -> pd.DataFrame:
    """Keeps only the last state of a progress bar, as a terminal does. The line asked for keeps all that have text."""
    dropped = (frame["line"].diff(-1) == 0).to_numpy(bool, copy=True)
    states = np.flatnonzero(frame["line"] == line)
    if len(states) > 1:
        dropped[states] = frame["text"].iloc[states].str.strip() == ""
    return frame[~dropped] if dropped.any() else frame
