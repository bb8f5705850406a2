"""The text around a line of an input, numbered exactly as its readers number it."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.errors import GpulensError, UnreadableError, cause_of
from parsers.core.readers.lines import Chunk
from parsers.core.readers.splitter import Splitter
from parsers.core.sources.stream import Stream
from parsers.core.tables.data import Data

LINES_AROUND = 1000


def excerpt(data: Data, file: str, line: int) -> pd.DataFrame:
    try:
        with data.open(file) as stream:
            data.monitor.start(f"Finding line {line:,}", stream.source.identity.size)
            rows = list(_lines_between(stream, line - LINES_AROUND, line + LINES_AROUND))
    except OSError as error:
        raise GpulensError(f"{file}: {cause_of(error)}") from None
    except UnreadableError as error:
        raise GpulensError(f"{file}: {error}") from None
    return _without_overdrawn(pd.DataFrame(rows, columns=["line", "text"]), line)


def _lines_between(stream: Stream, first: int, last: int) -> Iterator[tuple[int, str]]:
    for chunk in _chunks(stream):
        if chunk.numbers[-1] >= first:
            yield from chunk.lines.where((chunk.numbers >= first) & (chunk.numbers <= last))
        if chunk.numbers[-1] > last:
            return


def _chunks(stream: Stream) -> Iterator[Chunk]:
    stream.open_as_text()
    splitter = Splitter(stream.encoding)
    yield from filter(None, map(splitter.feed, stream))
    yield from (chunk for chunk, _ in splitter.flush())


def _without_overdrawn(frame: pd.DataFrame, line: int) -> pd.DataFrame:
    """Keeps only the last state of a progress bar, as a terminal does. The line asked for keeps all that have text."""
    asked_for = frame["line"] == line
    overdrawn = frame["line"].duplicated(keep="last")
    has_several_states = frame["line"].duplicated(keep=False)
    blank = frame["text"].astype("str").str.strip() == ""
    dropped = (overdrawn & ~asked_for) | (asked_for & has_several_states & blank)
    return frame[~dropped]
