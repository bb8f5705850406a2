"""The PyTorch profiler's JSON traces, which its library Kineto writes."""

import re
from collections.abc import Callable

import pyarrow as pa

from parsers.core.reading.batch import Batch
from parsers.core.reading.reader import FileReader, NotThisFormatError, ReadJob
from parsers.core.sources.stream import Stream
from parsers.kernels.readers.trace_document import Document
from parsers.kernels.readers.trace_header import Header, header_of
from parsers.kernels.readers.trace_json import Boundary, TraceScanner

_OBJECT = re.compile(rb'[\s\0]*\{\s*"')
_HEADER_KEY = re.compile(rb'"(?:traceEvents|deviceProperties|distributedInfo)"\s*:')
_EVENTS = re.compile(rb'(?:[\s\0]*\[\s*|\0.*?)\{.*?"ph"\s*:\s*"\w"', re.DOTALL)
_GRAPH = re.compile(rb'\s*\{\s*"schema"\s*:.*?"nodes"\s*:', re.DOTALL)

_NO_KERNELS = "a trace without GPU kernels: only the CPU was recorded. Profile with ProfilerActivity.CUDA"
_NOT_A_TRACE = "a PyTorch execution graph, which has no kernels or times. Open the profiler's *.pt.trace.json"


class KinetoTrace(FileReader):
    format = "PyTorch trace"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        if _OBJECT.match(head):
            return 1 if _HEADER_KEY.search(head) else 0.6 if _GRAPH.match(head) or ".trace.json" in name else 0.1
        # The first event must be near, or the search would take long on other JSON arrays.
        return 0.8 if b'"ph"' in head and _EVENTS.match(head[:4096]) else 0

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        if _GRAPH.match(stream.head) and not _HEADER_KEY.search(stream.head):
            raise NotThisFormatError(_NOT_A_TRACE)
        scanner, document = TraceScanner(stream, batch), Document()
        ended: Header | None = None

        def header() -> Header:
            return header_of(scanner.header, stream.source.name)

        def add_so_far(preview: Batch) -> None:
            document.add_to(preview, header())

        for piece in scanner:
            if piece is Boundary.END:
                ended = header()
            elif piece is not Boundary.START:
                document.add(piece)
                job.publish(_Preview(document.gpu.length, add_so_far))
            elif ended and ended.rank != header().rank:  # traces of one rank in one file count as one
                document.add_to(batch, ended)
                document = Document()
        if ended:
            document.add_to(batch, ended, intact=scanner.intact and not stream.damage)
        elif not batch.problems:
            raise NotThisFormatError("JSON without traceEvents")
        if not batch.records and not batch.problems:
            batch.detail = _NO_KERNELS


class _Preview(Batch):
    """Links its events only if it is shown, which few are."""

    def __init__(self, records: int, fill: Callable[[Batch], None]) -> None:
        super().__init__()
        self.records, self._fill = records, fill

    def tables(self) -> dict[str, pa.Table]:
        filled = Batch()
        self._fill(filled)
        return filled.tables()
