"""The text around a line of an input, numbered exactly as its readers number it."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.errors import GpulensError, UnreadableError, cause_of
from parsers.core.loading.splitter import Splitter
from parsers.core.readers.lines import Chunk
from parsers.core.sources.stream import Stream
from parsers.core.tables.data import Data

LINES_AROUND = 1000


def excerpt(data: Data, file: str, line: int) -> pd.DataFrame:
    first, last = line - LINES_AROUND, line + LINES_AROUND
    rows: list[tuple[int, str]] = []
    try:
        with data.open(file) as stream:
            data.monitor.start(f"Finding line {line:,}", stream.source.identity.size)
            for chunk in _chunks(stream):
                if chunk.numbers[-1] >= first:
                    rows += chunk.lines.where((chunk.numbers >= first) & (chunk.numbers <= last))
                if chunk.numbers[-1] > last:
                    break
    except (OSError, UnreadableError) as error:
        raise GpulensError(f"{file}: {cause_of(error) if isinstance(error, OSError) else error}") from None
    frame = pd.DataFrame(rows, columns=["line", "text"])
    # Of a progress bar's many states, a terminal would show only the last.
    overdrawn = frame["line"].duplicated(keep="last") & (frame["line"] != line)
    blank = (
        frame["line"].duplicated(keep=False) & (frame["line"] == line) & (frame["text"].astype("str").str.strip() == "")
    )
    return frame[~overdrawn & ~blank]


def _chunks(stream: Stream) -> Iterator[Chunk]:
    splitter = Splitter()
    yield from filter(None, map(splitter.feed, stream))
    yield from (chunk for chunk, _ in splitter.flush())
