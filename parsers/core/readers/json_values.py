"""JSON within a line of a log, where it may be cut short, damaged or followed by other output."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from parsers.core.readers.line_reader import MalformedError

JSON_DEPTH = 64  # a limit far above real use
_TOO_DEEP = f"the JSON is nested deeper than the limit of {JSON_DEPTH}"
# Python refuses integers of thousands of digits, and takes quadratic time over long ones.
_DIGITS_READ_AS_FLOAT = 40

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]')
_CHANGE_OF_DEPTH = {"[": 1, "{": 1, "]": -1, "}": -1}


def _parse_integer(digits: str) -> int | float:
    return int(digits) if len(digits) < _DIGITS_READ_AS_FLOAT else float(digits)


_DECODER = json.JSONDecoder(parse_int=_parse_integer, strict=False)


def json_at(text: str, start: int = 0) -> tuple[Any, int]:
    """The JSON value that begins at `start`, and the index after its end. Raises MalformedError.

    NaN and Infinity are allowed, as Python writes them.
    """
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise MalformedError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        cause = error.msg.lower().removesuffix(" at")
        raise MalformedError(f"the JSON is damaged or cut short ({cause})") from None
    if _is_too_deep(text, start, end):
        raise MalformedError(_TOO_DEEP)
    return value, end


def _is_too_deep(text: str, start: int, end: int) -> bool:
    opening_brackets = text.count("[", start, end) + text.count("{", start, end)
    if opening_brackets <= JSON_DEPTH:  # counting settles most records
        return False
    changes = (_CHANGE_OF_DEPTH.get(found, 0) for found in _STRING_OR_BRACKET.findall(text, start, end))
    return max(accumulate(changes)) > JSON_DEPTH


def json_object(text: str) -> dict[str, Any]:
    """The object that the text begins with. Other output may follow it. Raises MalformedError."""
    value, _ = json_at(text.lstrip())
    if not isinstance(value, dict):
        raise MalformedError("expected a JSON object")
    return value


def has_json_object(text: str) -> bool:
    """Whether the text's first brace opens a complete object. A JSON format's `is_closed` can return this."""
    _, brace, rest = text.partition("{")
    try:
        json_object(brace + rest)
    except MalformedError:
        return False
    return True


def flattened(name: str, value: object, lists: bool = False) -> Iterator[tuple[str, object]]:
    """The values within nested objects, each named `name_key`.

    With `lists`, a list's items are named `name_0`, `name_1` and so on, and a single item keeps the list's name.
    """
    if lists and isinstance(value, list):
        value = value[0] if len(value) == 1 else dict(enumerate(value))
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        inner_name = f"{name}_{key}" if name else str(key)
        yield from flattened(inner_name, inner, lists)


def storable(text: str, most: int) -> str:
    """The text cut to `most` characters, and valid as UTF-8: JSON can spell half a surrogate pair, which is not."""
    if text.isascii():
        return text[:most]
    return text[:most].encode(errors="replace").decode()
