"""Cuts a stream of trace JSON into lists of events, a piece at a time, so that memory does not follow its size."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

import msgspec

from parsers.core.limits import MB, PROBLEMS_LISTED
from parsers.core.readers.batch import Batch
from parsers.kernels import limits
from parsers.kernels.readers.kineto.events import Event
from parsers.kernels.readers.kineto.repair import EVENT_START, Attempt, is_json, next_event

# Small enough to stay in the processor's cache, and to release the GIL every millisecond.
_PIECE_BYTES = MB // 4
_LOOK_BACK = 4096

_decode = msgspec.json.Decoder(list[Event], strict=False).decode
# The last form finds the events even where their opening was lost.
_OPENING = re.compile(rb'"traceEvents"\s*:\s*\[|\A\s*\[|(?=\{\s*"ph"\s*:)')
_NEXT_DOCUMENT = re.compile(rb"(?:\A|\})\s*(?=[{\[])")
_SEPARATOR = re.compile(rb"[\s,]*")
_LOOKS_LIKE_A_KERNEL = re.compile(rb'(?i)"cat"\s*:\s*"kernel"')
_CUT = "the trace ends before it is complete. Was the job killed, or is it still writing?"


class Boundary(Enum):
    """Of a document. A file may hold several."""

    START = auto()
    END = auto()


class TraceScanner:
    def __init__(self, blocks: Iterable[bytes], batch: Batch) -> None:
        self.header = b""  # the current document without its events, as far as it has come
        self.intact = True  # whatever was wrong could be mended
        self._blocks = iter(blocks)
        self._batch = batch
        self._data = b""
        self._at = 0
        self._dropped = 0  # bytes of the stream before `_data`
        self._exhausted = False
        self._end_reported = False
        self._closed = False
        self._unreadable = 0  # events, since the last good one

    def __iter__(self) -> Iterator[list[Event] | Boundary]:
        documents = 0
        while self._open_document(documents):
            documents += 1
            yield Boundary.START
            while not self._closed and self._has(1):
                yield self._piece()
            self._close_document()
            yield Boundary.END

    def _has(self, size: int) -> bool:
        """Reads on until `size` bytes lie ahead, if the stream has them."""
        while len(self._data) - self._at < size and not self._exhausted:
            block = next(self._blocks, b"")
            self._exhausted = not block
            self._dropped += self._at
            self._data, self._at = b"".join((memoryview(self._data)[self._at :], block)), 0
        return len(self._data) - self._at >= size

    def _outside(self, pattern: re.Pattern[bytes]) -> tuple[bytes, bool]:
        """Takes the text up to the pattern's end or the stream's, and says whether the pattern was found."""
        size = _LOOK_BACK
        while True:
            more = self._has(size)
            text = self._data[self._at : self._at + size]
            if match := pattern.search(text):
                self._at += match.end()
                return text[: match.end()], True
            if not more or size >= limits.HEADER_BYTES:
                self._at += len(text)
                if more:
                    self._give_up(f"{limits.HEADER_BYTES // MB} MB outside the events")
                return text, False
            size *= 4

    def _give_up(self, limit: str) -> None:
        del self._batch.problems[PROBLEMS_LISTED - 1 :]  # to make room for the one that matters most
        self._report(f"more than the limit of {limit}; the rest was not read")
        self._at, self._exhausted, self._end_reported = len(self._data), True, True

    def _open_document(self, earlier: int) -> bool:
        if earlier and not self._has(1):
            return False
        if earlier:
            self._report("another trace begins, as if two were written to one file; both are read")
        self.header, found = self._outside(_OPENING)
        self._closed = False
        if not found and not is_json(self.header):
            self._report(_CUT)
        return found

    def _close_document(self) -> None:
        if not self._closed:
            self._report(_CUT)
            return
        self.header += b"]" + self._outside(_NEXT_DOCUMENT)[0]
        if not is_json(self.header):
            whole = self._has(1) or self.header.rstrip().endswith(b"}")
            harmless = whole and b"\0" not in self.header
            self._report("the text around the events is not valid JSON" if whole else _CUT, harmless=harmless)

    def _piece(self) -> list[Event]:
        self._has(_PIECE_BYTES + _LOOK_BACK)
        self._skip_separators()
        stop = self._last_event_start()
        text = memoryview(self._data)[self._at : self._data.rfind(b"}", self._at, stop) + 1]
        # A damaged event between the last brace and the next event must not be passed over.
        if text and _SEPARATOR.fullmatch(self._data, self._at + len(text), stop):
            try:
                events = _decode(b"".join((b"[", text, b"]")))
            except (ValueError, RecursionError):
                pass
            else:
                self._at, self._unreadable = stop, 0
                return events
        return list(self._carefully(self._dropped + max(stop, self._at + 1)))

    def _last_event_start(self) -> int:
        end = min(len(self._data), self._at + _PIECE_BYTES)
        for reach in (_LOOK_BACK // 4, _PIECE_BYTES):
            if starts := [m.start(1) for m in EVENT_START.finditer(self._data, max(self._at, end - reach), end)]:
                return starts[-1]
        return self._at

    def _carefully(self, until: int) -> Iterator[Event]:
        while self._skip_separators() and self._dropped + self._at < until:
            if self._at_end_of_events():
                self._at, self._closed = self._at + 1, True
                return
            attempt = self._attempt()
            if attempt.fault:
                self._note(attempt)
            self._at = attempt.end
            self._unreadable = 0 if attempt.event else self._unreadable + 1
            if attempt.event:
                yield attempt.event
            elif self._unreadable > limits.UNREADABLE_IN_A_ROW:
                self._give_up(f"{limits.UNREADABLE_IN_A_ROW:,} unreadable events in a row")

    def _at_end_of_events(self) -> bool:
        """What is left of a damaged event may hold a bracket too, but then more events follow."""
        if not self._data.startswith(b"]", self._at):
            return False
        self._has(_LOOK_BACK)
        rest = self._data[self._at + 1 : self._at + _LOOK_BACK]
        return b'"ph"' not in _NEXT_DOCUMENT.split(rest, maxsplit=1)[0]

    def _attempt(self) -> Attempt:
        self._has(_LOOK_BACK)
        attempt = next_event(self._data, self._at)
        if attempt.fault and not self._exhausted and len(self._data) - self._at < limits.EVENT_BYTES:
            self._has(2 * limits.EVENT_BYTES)  # it may merely not have arrived in full
            attempt = next_event(self._data, self._at)
        if attempt.event is None and attempt.end - self._at > limits.EVENT_BYTES and "NUL" not in attempt.fault:
            following = EVENT_START.search(self._data, self._at)
            end = following.start(1) if following else attempt.end
            return Attempt(end, None, f"longer than the limit of {limits.EVENT_BYTES // MB} MB")
        return attempt

    def _skip_separators(self) -> bool:
        """True if anything follows them."""
        while self._has(1):
            self._at = _SEPARATOR.match(self._data, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._data):
                return True
        return False

    def _note(self, attempt: Attempt) -> None:
        text = self._data[self._at : attempt.end]
        quoted = " ".join(text[:400].replace(b"\0", b"").decode(errors="replace").split())
        cut = self._exhausted and attempt.end == len(self._data) and attempt.fault == "not valid JSON"
        if attempt.event:
            self._report(f"an event has {attempt.fault}; it was mended and read", quoted, harmless=True)
            return
        self._batch.skipped += bool(_LOOKS_LIKE_A_KERNEL.search(text))
        self._report(_CUT if cut else f"an event was left out: {attempt.fault}", quoted)

    def _report(self, problem: str, text: str = "", harmless: bool = False) -> None:
        """An early end is reported once, not again for each bracket that it leaves open."""
        self.intact &= harmless
        if not self._end_reported:
            self._batch.report(None, f"byte {self._dropped + self._at:,}: {problem}", text)
        self._end_reported |= problem == _CUT and self._exhausted
