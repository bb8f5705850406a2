"""Reads one event at a time, for the stretches of a trace that are not valid JSON.

The profiler pastes strings into its output, in older versions without escaping them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import msgspec

from parsers.kernels import limits
from parsers.kernels.readers.kineto.events import TraceEvent

# What precedes an event tells it from an `args` object. A rare false find only costs time.
EVENT_START = re.compile(rb'[,\0}]\s*(\{)\s*["}]')

# These bound the work on a garbled trace. Any closing brace may be an event's end.
_MOST_ENDS_TRIED = 64
_MOST_ENDS_MENDED = 8
_LONGEST_DOUBTFUL_BYTES = 1 << 16

_decode_event = msgspec.json.Decoder(TraceEvent, strict=False).decode
_CLOSING_BRACE = re.compile(rb"\}")
_PASTED_NAME = re.compile(
    r'(?P<key>"name": ?")(?P<name>.*?)(?P<next>",\s*"(?:pid|tid|ph|ts|cat|dur|args)":)', re.DOTALL
)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_ESCAPE_OR_STRAY = re.compile(r'\\(?:["\\]|u[0-9a-fA-F]{4})|(?P<stray>\\|[\x00-\x1f])')
_KEY_WITHOUT_VALUE = re.compile(r'(":\s*)(?=[,}])')
_STRING_OR_NOT_FINITE = re.compile(rf"(?P<string>{_STRING.pattern})|-?\b(?i:nan|inf(?:inity)?)\b", re.DOTALL)


@dataclass(frozen=True)
class EventAttempt:
    """What came of trying to read one event."""

    end: int  # where to go on
    event: TraceEvent | None = None
    fault: str = ""  # what was mended or, without an event, what could not be
    has_nuls: bool = False
    may_be_cut: bool = False  # the fault is one that an early end of the file would give


def next_event(data: bytes, start: int) -> EventAttempt:
    following = EVENT_START.search(data, start, start + limits.EVENT_BYTES)
    stop = following.start(1) if following else len(data)
    first_nul = data.find(b"\0", start, stop)
    if first_nul >= 0:
        # What follows the NULs may belong to another event, so nothing is mended across them.
        lost = EventAttempt(stop, fault="a run of NUL bytes, as a crash leaves", has_nuls=True)
        return _as_written(data, start, first_nul) or lost
    furthest = start + _LONGEST_DOUBTFUL_BYTES
    return (
        _as_written(data, start, stop)
        or _mended(data, start, min(stop, furthest))
        or _as_written(data, start, furthest)  # what looked like the next event lay within this one
        or EventAttempt(stop, fault="not valid JSON", may_be_cut=True)
    )


def is_json(text: bytes | memoryview) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _possible_ends(data: bytes, start: int, stop: int, most: int) -> Iterator[int]:
    braces = _CLOSING_BRACE.finditer(data, start, min(stop, start + limits.EVENT_BYTES))
    return (brace.end() for brace in islice(braces, most))


def _as_written(data: bytes, start: int, stop: int) -> EventAttempt | None:
    """Decodes the shortest JSON object that begins at `start`, or returns None if there is none."""
    for end in _possible_ends(data, start, stop, _MOST_ENDS_TRIED):
        text = memoryview(data)[start:end]
        try:
            return EventAttempt(end, _decode_event(text))
        except msgspec.ValidationError as error:
            if is_json(text):
                return EventAttempt(end, fault=f"a field has the wrong type ({error})")
        except RecursionError:
            return EventAttempt(stop, fault=f"nested deeper than the limit of {limits.NESTING} levels")
        except ValueError:
            continue
    return None


def _mended(data: bytes, start: int, stop: int) -> EventAttempt | None:
    """Applies one mend on top of the other until the event decodes. The last one names the fault."""
    for end in _possible_ends(data, start, stop, _MOST_ENDS_MENDED):
        text = data[start:end].decode(errors="replace")
        if event := _event_in(text):
            return EventAttempt(end, event, "bytes that are not UTF-8")
        for fault, mend in _MENDS.items():
            text = mend(text)
            if event := _event_in(text):
                return EventAttempt(end, event, fault)
    return None


def _event_in(text: str) -> TraceEvent | None:
    try:
        return _decode_event(text)
    except (ValueError, RecursionError):
        return None


def _escape_name(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        name = match["name"]
        # A name that holds another event's keys is two events run together.
        if '"ph":' in name or '"name":' in name:
            return match[0]
        printable = re.sub(r"[\x00-\x1f]", " ", name)
        without_quotes = msgspec.json.encode(printable).decode()[1:-1]
        return match["key"] + without_quotes + match["next"]

    return _PASTED_NAME.sub(escaped, text, count=1)


def _escape_strings(text: str) -> str:
    """Within every string, doubles stray backslashes and turns control characters into spaces."""

    def escaped(match: re.Match[str]) -> str:
        if match["stray"] is None:
            return match[0]
        return "\\\\" if match["stray"] == "\\" else " "

    return _STRING.sub(lambda string: _ESCAPE_OR_STRAY.sub(escaped, string[0]), text)


def _nullify_not_finite(text: str) -> str:
    return _STRING_OR_NOT_FINITE.sub(lambda match: match["string"] or "null", text)


def _add_missing_values(text: str) -> str:
    return _KEY_WITHOUT_VALUE.sub(r"\1null", text)


_MENDS = {
    "a name that is not escaped": _escape_name,
    "text that is not escaped": _escape_strings,
    "a number that is not finite": _nullify_not_finite,
    "a key without a value": _add_missing_values,
}
