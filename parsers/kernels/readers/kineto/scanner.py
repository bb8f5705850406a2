"""Cuts a stream of trace JSON into lists of events, a piece at a time, so that memory does not follow its size.

A piece is decoded in one call. Only where that fails, as at damage and at the end of the events, are its events read
one by one.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

import msgspec

from parsers.core.limits import MB, PROBLEMS_LISTED
from parsers.core.readers.batch import Batch
from parsers.kernels import limits
from parsers.kernels.readers.kineto.events import TraceEvent
from parsers.kernels.readers.kineto.repair import EVENT_START, EventAttempt, is_json, next_event

# Small enough to stay in the processor's cache, and to release the GIL every millisecond.
_PIECE_BYTES = MB // 4
_LOOK_AHEAD_BYTES = 4096
_PIECE_TAIL_BYTES = 1024  # where a piece's last event is looked for first
_QUOTED_BYTES = 400

_decode_events = msgspec.json.Decoder(list[TraceEvent], strict=False).decode
# The last form finds the events even where their opening was lost.
_EVENTS_OPENING = re.compile(rb'"traceEvents"\s*:\s*\[|\A\s*\[|(?=\{\s*"ph"\s*:)')
_NEXT_DOCUMENT = re.compile(rb"(?:\A|\})\s*(?=[{\[])")
_SEPARATOR = re.compile(rb"[\s,]*")
_LOOKS_LIKE_A_KERNEL = re.compile(rb'(?i)"cat"\s*:\s*"kernel"')


class DocumentBoundary(Enum):
    """A file may hold several JSON documents, each with its events between a START and an END."""

    START = auto()
    END = auto()


class TraceScanner:
    def __init__(self, blocks: Iterable[bytes], batch: Batch) -> None:
        self.header = b""  # the current document without its events, as far as it has come
        self.intact = True  # whatever was wrong could be mended
        self._blocks = iter(blocks)
        self._batch = batch
        self._buffer = b""
        self._buffer_start = 0  # in the stream
        self._position = 0  # in the buffer
        self._stream_ended = False
        self._events_ended = False  # the current document's closing bracket was read
        self._early_end_reported = False
        self._unreadable_in_a_row = 0

    def __iter__(self) -> Iterator[list[TraceEvent] | DocumentBoundary]:
        while self._open_document():
            yield DocumentBoundary.START
            while not self._events_ended and self._fill(1):
                yield self._next_piece()
            self._close_document()
            yield DocumentBoundary.END
            if not self._fill(1):
                return
            self._report("another trace begins, as if two were written to one file; both are read")

    @property
    def _offset(self) -> int:
        """The position in the stream. Unlike that in the buffer, it stays true when more is read."""
        return self._buffer_start + self._position

    def _fill(self, size: int) -> bool:
        """Reads on until `size` bytes lie ahead, and says whether the stream had that many."""
        while len(self._buffer) - self._position < size and not self._stream_ended:
            block = next(self._blocks, b"")
            self._stream_ended = not block
            self._buffer = b"".join((memoryview(self._buffer)[self._position :], block))
            self._buffer_start += self._position
            self._position = 0
        return len(self._buffer) - self._position >= size

    def _open_document(self) -> bool:
        """Reads up to the first event, and says whether there is a list of events at all."""
        self.header, found = self._take_until(_EVENTS_OPENING)
        self._events_ended = False
        if not found and not is_json(self.header):
            self._report_early_end()
        return found

    def _close_document(self) -> None:
        """Reads what follows the events, which may hold more of the header."""
        if not self._events_ended:
            self._report_early_end()
            return
        trailer, _ = self._take_until(_NEXT_DOCUMENT)
        self.header += b"]" + trailer
        if is_json(self.header):
            return
        is_complete = self._fill(1) or self.header.rstrip().endswith(b"}")
        if is_complete:
            self._report("the text around the events is not valid JSON", harmless=b"\0" not in self.header)
        else:
            self._report_early_end()

    def _take_until(self, pattern: re.Pattern[bytes]) -> tuple[bytes, bool]:
        """Takes the text up to the pattern's end or the stream's, and says whether the pattern was found."""
        size = _LOOK_AHEAD_BYTES
        while True:
            has_more = self._fill(size)
            text = self._buffer[self._position : self._position + size]
            if match := pattern.search(text):
                self._position += match.end()
                return text[: match.end()], True
            if not has_more or size >= limits.HEADER_BYTES:
                self._position += len(text)
                if has_more:
                    self._give_up(f"{limits.HEADER_BYTES // MB} MB outside the events")
                return text, False
            size *= 4

    def _next_piece(self) -> list[TraceEvent]:
        self._fill(_PIECE_BYTES + _LOOK_AHEAD_BYTES)
        self._skip_separators()
        stop = self._last_event_start()
        events = self._decode_at_once(stop)
        if events is None:
            at_least_one_byte = max(stop, self._position + 1)
            return list(self._decode_one_by_one(until_offset=self._buffer_start + at_least_one_byte))
        self._position = stop
        self._unreadable_in_a_row = 0
        return events

    def _last_event_start(self) -> int:
        """Where the last event begins that starts within a piece's length. It may not be whole yet."""
        end = min(len(self._buffer), self._position + _PIECE_BYTES)
        for reach in (_PIECE_TAIL_BYTES, _PIECE_BYTES):
            matches = list(EVENT_START.finditer(self._buffer, max(self._position, end - reach), end))
            if matches:
                return matches[-1].start(1)
        return self._position

    def _decode_at_once(self, stop: int) -> list[TraceEvent] | None:
        """The events before `stop`, or None unless all of that text is valid."""
        after_last_brace = self._buffer.rfind(b"}", self._position, stop) + 1
        text = memoryview(self._buffer)[self._position : after_last_brace]
        # A damaged event between the last brace and the next event must not be passed over.
        if not text or not _SEPARATOR.fullmatch(self._buffer, after_last_brace, stop):
            return None
        try:
            return _decode_events(b"".join((b"[", text, b"]")))
        except (ValueError, RecursionError):
            return None

    def _decode_one_by_one(self, until_offset: int) -> Iterator[TraceEvent]:
        while self._skip_separators() and self._offset < until_offset:
            if self._at_end_of_events():
                self._position += 1
                self._events_ended = True
                return
            attempt = self._attempt_event()
            if attempt.fault:
                self._report_fault(attempt)
            self._position = attempt.end
            if attempt.event:
                self._unreadable_in_a_row = 0
                yield attempt.event
            else:
                self._unreadable_in_a_row += 1
                if self._unreadable_in_a_row > limits.UNREADABLE_IN_A_ROW:
                    self._give_up(f"{limits.UNREADABLE_IN_A_ROW:,} unreadable events in a row")

    def _at_end_of_events(self) -> bool:
        """Whether a bracket here closes the events. A damaged event may hold one too, but then more events follow."""
        if not self._buffer.startswith(b"]", self._position):
            return False
        self._fill(_LOOK_AHEAD_BYTES)
        ahead = self._buffer[self._position + 1 : self._position + _LOOK_AHEAD_BYTES]
        rest_of_document = _NEXT_DOCUMENT.split(ahead, maxsplit=1)[0]
        return b'"ph"' not in rest_of_document

    def _attempt_event(self) -> EventAttempt:
        self._fill(_LOOK_AHEAD_BYTES)
        attempt = next_event(self._buffer, self._position)
        may_be_incomplete = not self._stream_ended and len(self._buffer) - self._position < limits.EVENT_BYTES
        if attempt.fault and may_be_incomplete:
            self._fill(2 * limits.EVENT_BYTES)
            attempt = next_event(self._buffer, self._position)

        too_long = attempt.end - self._position > limits.EVENT_BYTES
        if attempt.event is None and too_long and not attempt.has_nuls:
            following = EVENT_START.search(self._buffer, self._position)
            end = following.start(1) if following else attempt.end
            return EventAttempt(end, fault=f"longer than the limit of {limits.EVENT_BYTES // MB} MB")
        return attempt

    def _skip_separators(self) -> bool:
        """Moves past commas and white space, and says whether anything follows them."""
        while self._fill(1):
            self._position = _SEPARATOR.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer):
                return True
        return False

    def _report_fault(self, attempt: EventAttempt) -> None:
        text = self._buffer[self._position : attempt.end]
        readable = text[:_QUOTED_BYTES].replace(b"\0", b"").decode(errors="replace")
        quoted = " ".join(readable.split())
        if attempt.event:
            self._report(f"an event has {attempt.fault}; it was mended and read", quoted, harmless=True)
            return
        if _LOOKS_LIKE_A_KERNEL.search(text):
            self._batch.skipped += 1
        ends_the_stream = self._stream_ended and attempt.end == len(self._buffer)
        if ends_the_stream and attempt.may_be_cut:
            self._report_early_end(quoted)
        else:
            self._report(f"an event was left out: {attempt.fault}", quoted)

    def _report_early_end(self, text: str = "") -> None:
        """Reports it once, and not again for each bracket that it leaves open."""
        self._report("the trace ends before it is complete. Was the job killed, or is it still writing?", text)
        if self._stream_ended:
            self._early_end_reported = True

    def _give_up(self, limit: str) -> None:
        del self._batch.problems[PROBLEMS_LISTED - 1 :]  # so that the one which matters most is listed
        self._report(f"more than the limit of {limit}; the rest was not read")
        self._position = len(self._buffer)
        self._stream_ended = True
        self._early_end_reported = True

    def _report(self, problem: str, text: str = "", harmless: bool = False) -> None:
        if not harmless:
            self.intact = False
        if not self._early_end_reported:
            self._batch.report(None, f"byte {self._offset:,}: {problem}", text)
