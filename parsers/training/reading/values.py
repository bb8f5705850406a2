"""Numbers, times and JSON as logs spell them. What is not known is NaN."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate
from math import inf, nan
from typing import Any

from parsers.core.reading.lines import NUMERAL, STAMP
from parsers.training import limits

_NUMBER = re.compile(NUMERAL, re.ASCII)
_STAMP = re.compile(STAMP, re.ASCII)
_LEADING_NUMBER = re.compile(
    r"\s*(?:(?P<hours>\d{1,6}):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?)"
    rf"|(?P<grouped>[-+]?\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?)|(?P<plain>{NUMERAL}))"
    r"(?![\d.:-]|,\d|[eE][-+]?(?![a-z])|(?<=[a-zA-Z])[a-zA-Z])",
    re.ASCII,
)
_DICT_PAIR = re.compile(r"'([^']+)':\s*(?:np\.float\d+\(|tensor\(|')?([^,'{}()]*)(?=[,'})])")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]')
_NESTING = {"[": 1, "{": 1, "]": -1, "}": -1}


class MalformedError(Exception):
    """Something looks like a record and is not one. The message gives the cause."""


def number_of(value: object) -> float | None:
    """A number, or a text that is nothing but one."""
    if isinstance(value, str):
        # `strip` removes separator characters that `float` refuses.
        return float(found[0]) if (found := _NUMBER.fullmatch(value.strip())) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value)
    except OverflowError:
        return inf if value > 0 else -inf


def leading_number(text: str) -> float | None:
    """From `1,064.40`, `42.58%`, `2701.3/2712.7`, `615.5 (avg 615.1)` or `0:08:26`, which is in seconds."""
    if (number := number_of(text)) is not None:
        return number
    if not (found := _LEADING_NUMBER.match(text)):
        return None
    if found["hours"]:
        return int(found["hours"]) * 3600 + int(found["minutes"]) * 60 + float(found["seconds"])
    return float(found["plain"] or found["grouped"].replace(",", ""))


def numbers_in_dict(text: str) -> dict[str, str]:
    """From a dict as Python prints it, which a bare `nan` or a tensor makes no literal."""
    return {name: value for name, value in _DICT_PAIR.findall(text) if number_of(value) is not None}


def as_epoch(value: object) -> float:
    number = number_of(value)
    return number if number is not None and abs(number) <= limits.LARGEST_STEP else nan


def as_step(value: object) -> float:
    number = as_epoch(value)
    return number if number.is_integer() else nan


def last_stamp(text: str) -> float:
    """The last date and time in the text, in seconds; infinite if the calendar has no such moment.

    Logs leave out their time zone, and only differences are used, so all are taken as UTC.
    """
    if not (stamps := _STAMP.findall(text)):
        return nan
    try:
        return datetime.fromisoformat(stamps[-1]).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return inf


def _integer(digits: str) -> int | float:
    # Python refuses integers of thousands of digits, and takes quadratic time over long ones.
    return int(digits) if len(digits) < 40 else float(digits)


_DECODER = json.JSONDecoder(parse_int=_integer, strict=False)


def json_at(text: str, start: int = 0) -> tuple[Any, int]:
    """The JSON value that begins there, and where it ends. NaN and Infinity are allowed, as Python writes them."""
    too_deep = MalformedError(f"the JSON is nested deeper than the limit of {limits.JSON_DEPTH}")
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise MalformedError(f"the JSON is damaged or cut short ({error.msg.lower().removesuffix(' at')})") from None
    if text.count("[", start, end) + text.count("{", start, end) > limits.JSON_DEPTH:
        marks = _STRING_OR_BRACKET.findall(text, start, end)
        if max(accumulate(_NESTING.get(mark, 0) for mark in marks)) > limits.JSON_DEPTH:
            raise too_deep
    return value, end


def json_object(text: str) -> dict[str, Any]:
    """The object that the text begins with. Another rank's output may follow it."""
    value, _ = json_at(text.lstrip())
    if not isinstance(value, dict):
        raise MalformedError("expected a JSON object")
    return value


def has_json_object(text: str) -> bool:
    try:
        json_object(text[max(0, text.find("{")) :])
    except MalformedError:
        return False
    return True


def flattened(name: str, value: object, lists: bool = False) -> Iterator[tuple[str, object]]:
    """Nested values as `name_key`. With `lists`, a list's items too, as `name_0`, unless it has only one."""
    if lists and isinstance(value, list):
        value = value[0] if len(value) == 1 else dict(enumerate(value))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flattened(f"{name}_{key}" if name else str(key), inner, lists)
    else:
        yield name, value


def storable(text: str, most: int = limits.NAME_CHARACTERS) -> str:
    """JSON can spell half a surrogate pair, which UTF-8 cannot hold."""
    return text[:most] if text.isascii() else text[:most].encode(errors="replace").decode()
