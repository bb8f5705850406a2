"""xformers' `kernels_*.csv`: each GPU event's name and duration, without a header row or any start time."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from parsers.core.readers.base import FileReader, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.splitter import Splitter
from parsers.core.sources.stream import Stream
from parsers.kernels.records.names import rank_in_file_name
from parsers.kernels.records.tracks import TrackEvents, TrackOwner, add_track, durations_ns

_ROW = re.compile(r'\s*+("(?:[^"]|"")+"|[^",]++),\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*')
_END_OF_A_ROW = re.compile(rb",\s*+[-+.\deE]++[ \t]*+(?:[\r\n]|\Z)")
_KERNEL_NAME = re.compile(r'"?(?:void \S|ncclD?e?v?Kernel|Mem(?:cpy|set) |triton_|ampere_|sm\d+_xmma|nvjet_|Cijk_)')
_HEADER_ROW = re.compile(r'(?i)"?(?:kernel[ _]?)?name"?,"?dur[^,]*')

_LINES_SCORED = 50
_LEAST_ROW_SHARE = 0.8  # of those lines, not counting one that may be a header or cut short


class XformersCsv(FileReader):
    format = "xformers kernels CSV"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        if not _END_OF_A_ROW.search(head):  # every file in a folder is scored, and this settles most
            return 0
        lines = [line for line in head.decode(errors="replace").splitlines()[:_LINES_SCORED] if line.strip()]
        rows = [line for line in lines if _ROW.fullmatch(line)]
        if not rows or len(rows) < len(lines) * _LEAST_ROW_SHARE - 1:
            return 0
        # Any list of names and numbers has this shape, so the names must be kernels' or the file's name must say so.
        is_of_kernels = PurePath(name).name.startswith("kernels_") or any(map(_KERNEL_NAME.match, rows))
        return 0.9 if is_of_kernels else 0.2

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        codes: dict[str, int] = {}  # of each distinct name, as the file spells it
        event_codes, durations = [], []
        for line, text in _lines(stream, batch):
            if match := _ROW.fullmatch(text):
                event_codes.append(codes.setdefault(match[1], len(codes)))
                durations.append(float(match[2]))
            elif text.strip() and not _HEADER_ROW.fullmatch(text):
                batch.reject(line, "expected a kernel's name and its duration", text)

        names = [_unquoted(name) for name in codes]
        name_is_copy = np.array([name.startswith(("Memcpy", "Memset")) for name in names], bool)
        indices = np.array(event_codes, np.int32)
        unknown = np.full(len(indices), -1)
        events = TrackEvents(
            names=pa.DictionaryArray.from_arrays(indices, pa.array(names, pa.string())),
            is_copy=name_is_copy[indices],
            dur_ns=durations_ns(np.array(durations)),
            start_ns=None,
            devices=unknown,
            streams=unknown,
            launches=unknown,
        )
        add_track(batch, TrackOwner(rank=rank_in_file_name(stream.source.name)), events)
        batch.detail = "durations only; the JSON trace of the same window, if present, is used in its place"


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell


def _lines(stream: Stream, batch: Batch) -> Iterator[tuple[int, str]]:
    """Each whole line with its number. A last line that was cut, and any damage, go to the batch as problems."""
    splitter = Splitter(stream.encoding)
    for block in stream:
        if chunk := splitter.feed(block):
            yield from chunk.lines
    for last, is_whole in splitter.flush():
        if is_whole:
            yield from last.lines
        else:
            text = last.data.decode().strip()
            batch.reject(int(last.numbers[0]), "the last line is cut short, and was left out", text)
    for problem in splitter.damage.problems:
        batch.report(problem.line, problem.problem, problem.text)
