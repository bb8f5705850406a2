"""Numbers, times and JSON as logs spell them. What is not known is NaN."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from math import nan
from typing import Any

from parsers.core.readers.numbers import number_of
from parsers.training import limits

_DICT_PAIR = re.compile(r"'([^']+)':\s*(?:np\.float\d+\(|tensor\(|')?([^,'{}()]*)(?=[,'})])")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]')
_NESTING = {"[": 1, "{": 1, "]": -1, "}": -1}


class MalformedError(Exception):
    """Something looks like a record and is not one. The message gives the cause."""


def numbers_in_dict(text: str) -> dict[str, str]:
    """From a dict as Python prints it, which a bare `nan` or a tensor makes no literal."""
    return {name: value for name, value in _DICT_PAIR.findall(text) if number_of(value) is not None}


def as_epoch(value: object) -> float:
    number = number_of(value)
    return number if number is not None and abs(number) <= limits.LARGEST_STEP else nan


def as_step(value: object) -> float:
    number = as_epoch(value)
    return number if number.is_integer() else nan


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
