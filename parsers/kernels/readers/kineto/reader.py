"""Recognises a PyTorch trace, and passes the events that the scanner finds to a document."""

import re

from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.kernels.readers.kineto.document import TraceDocument
from parsers.kernels.readers.kineto.header import TraceHeader, header_of
from parsers.kernels.readers.kineto.scanner import DocumentBoundary, TraceScanner

_OBJECT = re.compile(rb'[\s\0]*\{\s*"')
_HEADER_KEY = re.compile(rb'"(?:traceEvents|deviceProperties|distributedInfo)"\s*:')
_BARE_EVENTS = re.compile(rb'(?:[\s\0]*\[\s*|\0.*?)\{.*?"ph"\s*:\s*"\w"', re.DOTALL)
_EXECUTION_GRAPH = re.compile(rb'\s*\{\s*"schema"\s*:.*?"nodes"\s*:', re.DOTALL)
_FIRST_EVENT_BYTES = 4096  # a longer search would be slow on other JSON arrays

_NO_KERNELS = "a trace without GPU kernels: only the CPU was recorded. Profile with ProfilerActivity.CUDA"
_NOT_A_TRACE = "a PyTorch execution graph, which has no kernels or times. Open the profiler's *.pt.trace.json"


class KinetoTrace(FileReader):
    format = "PyTorch trace"
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        if not _OBJECT.match(head):
            is_array_of_events = b'"ph"' in head and _BARE_EVENTS.match(head[:_FIRST_EVENT_BYTES])
            return 0.8 if is_array_of_events else 0
        if _HEADER_KEY.search(head):
            return 1
        if _EXECUTION_GRAPH.match(head) or ".trace.json" in name:
            return 0.6
        return 0.1

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        if _EXECUTION_GRAPH.match(stream.head) and not _HEADER_KEY.search(stream.head):
            raise NotThisFormatError(_NOT_A_TRACE)
        scanner = TraceScanner(stream, batch)
        document = TraceDocument()
        last_header: TraceHeader | None = None  # of the last document that ended

        def current_header() -> TraceHeader:
            return header_of(scanner.header, stream.source.name)

        def preview() -> Batch:
            so_far = Batch()
            document.add_to(so_far, current_header())
            return so_far

        for piece in scanner:
            if piece is DocumentBoundary.START:
                # Traces of one rank in one file count as one.
                if last_header and last_header.rank != current_header().rank:
                    document.add_to(batch, last_header)
                    document = TraceDocument()
            elif piece is DocumentBoundary.END:
                last_header = current_header()
            else:
                document.add(piece)
                job.offer_preview(preview)

        if last_header:
            document.add_to(batch, last_header, intact=scanner.intact and not stream.damage)
        elif not batch.problems:
            raise NotThisFormatError("JSON without traceEvents")
        if not batch.records and not batch.problems:
            batch.detail = _NO_KERNELS
