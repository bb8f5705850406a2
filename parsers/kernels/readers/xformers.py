"""xformers' `kernels_*.csv`: each GPU event's name and duration, without a header row or any start time."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from parsers.core.loading.splitter import Splitter
from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import Chunk
from parsers.core.sources.stream import Stream
from parsers.kernels.records.names import rank_in
from parsers.kernels.records.tracks import Owner, Work, add_track, durations_ns

_ROW = re.compile(r'\s*("(?:[^"]|"")+"|[^",]+),\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*')
_KERNEL_NAME = re.compile(r'"?(?:void \S|ncclD?e?v?Kernel|Mem(?:cpy|set) |triton_|ampere_|sm\d+_xmma|nvjet_|Cijk_)')
_TITLES = re.compile(r'(?i)"?(?:kernel[ _]?)?name"?,"?dur[^,]*')


class XformersCsv(FileReader):
    format = "xformers kernels CSV"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        lines = [line for line in head.decode(errors="replace").splitlines()[:50] if line.strip()]
        rows = [line for line in lines if _ROW.fullmatch(line)]
        if not rows or len(rows) < len(lines) * 0.8 - 1:
            return 0
        # Any list of names and numbers has this shape, so the names must be kernels' or the file's name must say so.
        telling = PurePath(name).name.startswith("kernels_") or any(map(_KERNEL_NAME.match, rows))
        return 0.9 if telling else 0.2

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        codes: dict[str, int] = {}
        events, durations = [], []
        for line, text in _lines(stream, batch):
            if match := _ROW.fullmatch(text):
                events.append(codes.setdefault(match[1], len(codes)))
                durations.append(float(match[2]))
            elif text.strip() and not _TITLES.fullmatch(text):
                batch.reject(line, "expected a kernel's name and its duration", text)
        distinct = [name[1:-1].replace('""', '"') if name.startswith('"') else name for name in codes]
        rows = np.array(events, np.int32)
        is_copy = np.array([name.startswith(("Memcpy", "Memset")) for name in distinct], bool)[rows]
        names = pa.DictionaryArray.from_arrays(rows, pa.array(distinct, pa.string()))
        work = Work(names, is_copy, durations_ns(np.array(durations)), None, np.full(len(rows), -1), {})
        add_track(batch, Owner(rank_in(stream.source.name)), work)
        batch.detail = "durations only; the JSON trace of the same window, if present, is used in its place"


def _lines(stream: Stream, batch: Batch) -> Iterator[tuple[int, str]]:
    splitter = Splitter()
    chunks: Iterator[Chunk | None] = map(splitter.feed, stream)
    for chunk in filter(None, chunks):
        yield from chunk.lines
    for last, whole in splitter.flush():
        if whole:
            yield from last.lines
        else:
            batch.reject(
                int(last.numbers[0]), "the last line is cut short, and was left out", last.data.decode().strip()
            )
    for problem in splitter.damage.problems:
        batch.report(problem.line, problem.problem, problem.text)
