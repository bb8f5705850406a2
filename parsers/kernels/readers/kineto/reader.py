"""The PyTorch profiler's JSON traces, which its library Kineto writes."""

import re

from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.kernels.readers.kineto.document import Document
from parsers.kernels.readers.kineto.header import Header, header_of
from parsers.kernels.readers.kineto.scanner import Boundary, TraceScanner

_OBJECT = re.compile(rb'[\s\0]*\{\s*"')
_HEADER_KEY = re.compile(rb'"(?:traceEvents|deviceProperties|distributedInfo)"\s*:')
_EVENTS = re.compile(rb'(?:[\s\0]*\[\s*|\0.*?)\{.*?"ph"\s*:\s*"\w"', re.DOTALL)
_GRAPH = re.compile(rb'\s*\{\s*"schema"\s*:.*?"nodes"\s*:', re.DOTALL)

_NO_KERNELS = "a trace without GPU kernels: only the CPU was recorded. Profile with ProfilerActivity.CUDA"
_NOT_A_TRACE = "a PyTorch execution graph, which has no kernels or times. Open the profiler's *.pt.trace.json"


class KinetoTrace(FileReader):
    format = "PyTorch trace"
    is_text = True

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

        def so_far() -> Batch:
            preview = Batch()
            document.add_to(preview, header())
            return preview

        for piece in scanner:
            if piece is Boundary.END:
                ended = header()
            elif piece is not Boundary.START:
                document.add(piece)
                job.offer_preview(so_far)
            elif ended and ended.rank != header().rank:  # traces of one rank in one file count as one
                document.add_to(batch, ended)
                document = Document()
        if ended:
            document.add_to(batch, ended, intact=scanner.intact and not stream.damage)
        elif not batch.problems:
            raise NotThisFormatError("JSON without traceEvents")
        if not batch.records and not batch.problems:
            batch.detail = _NO_KERNELS
