"""One event at a time, for the stretches of a trace that are not valid JSON.

The profiler pastes strings into its output, in older versions without escaping them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import msgspec

from parsers.kernels import limits
from parsers.kernels.readers.kineto.events import Event

# What precedes an event tells it from an `args` object. A rare false find only costs time.
EVENT_START = re.compile(rb'[,\0}]\s*(\{)\s*["}]')

_MOST_BRACES = 64
_LONGEST_IN_DOUBT = 1 << 16
_decode = msgspec.json.Decoder(Event, strict=False).decode
_BRACE = re.compile(rb"\}")
_PASTED_NAME = re.compile(r'("name": ?")(.*?)(",\s*"(?:pid|tid|ph|ts|cat|dur|args)":)', re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_NEEDS_ESCAPE = re.compile(r'\\(?:["\\]|u[0-9a-fA-F]{4})|(\\|[\x00-\x1f])')
_NO_VALUE = re.compile(r'(":\s*)(?=[,}])')
_NOT_FINITE = re.compile(rf"({_STRING.pattern})|-?\b(?i:nan|inf(?:inity)?)\b", re.DOTALL)


@dataclass(frozen=True)
class Attempt:
    end: int  # where to go on
    event: Event | None
    fault: str = ""  # what was mended or, without an event, what could not be


def next_event(data: bytes, start: int) -> Attempt:
    following = EVENT_START.search(data, start, start + limits.EVENT_BYTES)
    stop = following.start(1) if following else len(data)
    if (hole := data.find(b"\0", start, stop)) >= 0:
        # What follows the hole may belong to another event, so nothing is mended across it.
        return _as_written(data, start, hole) or Attempt(stop, None, "a run of NUL bytes, as a crash leaves")
    near = start + _LONGEST_IN_DOUBT
    return (
        _as_written(data, start, stop)
        or _mended(data, start, min(stop, near))
        or _as_written(data, start, near)  # what looked like the next event lay within this one
        or Attempt(stop, None, "not valid JSON")
    )


def _ends(data: bytes, start: int, stop: int) -> Iterator[int]:
    braces = _BRACE.finditer(data, start, min(stop, start + limits.EVENT_BYTES))
    return (brace.end() for brace in islice(braces, _MOST_BRACES))


def _as_written(data: bytes, start: int, stop: int) -> Attempt | None:
    for end in _ends(data, start, stop):
        text = memoryview(data)[start:end]
        try:
            return Attempt(end, _decode(text))
        except msgspec.ValidationError as error:
            if is_json(text):
                return Attempt(end, None, f"a field has the wrong type ({error})")
        except RecursionError:
            return Attempt(stop, None, f"nested deeper than the limit of {limits.NESTING} levels")
        except ValueError:
            continue
    return None


def _mended(data: bytes, start: int, stop: int) -> Attempt | None:
    for end in islice(_ends(data, start, stop), 8):
        text = data[start:end].decode(errors="replace")
        fault = "bytes that are not UTF-8"
        for cause, mend in _MENDS:
            if _event_in(text) is None:
                text, fault = mend(text), cause
        if event := _event_in(text):
            return Attempt(end, event, fault)
    return None


def _event_in(text: str) -> Event | None:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return None


def is_json(text: bytes | memoryview) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _escape_name(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        # A name that holds another event's keys is two events run together.
        if '"ph":' in match[2] or '"name":' in match[2]:
            return match[0]
        name = re.sub(r"[\x00-\x1f]", " ", match[2])
        return match[1] + msgspec.json.encode(name).decode()[1:-1] + match[3]

    return _PASTED_NAME.sub(escaped, text, count=1)


def _escape_strings(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return {None: match[0], "\\": "\\\\"}.get(match[1], " ")

    return _STRING.sub(lambda string: _NEEDS_ESCAPE.sub(escaped, string[0]), text)


_MENDS = (
    ("a name that is not escaped", _escape_name),
    ("text that is not escaped", _escape_strings),
    ("a number that is not finite", lambda text: _NOT_FINITE.sub(lambda found: found[1] or "null", text)),
    ("a key without a value", lambda text: _NO_VALUE.sub(r"\1null", text)),
)
