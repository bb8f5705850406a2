"""The syntax of one record: `[worker]:::NVLOGv<version> <model> <time> (<file>:<line>) <tag>[: <JSON>]`."""

import re
from typing import Any, NamedTuple

from parsers.core.readers.json_values import json_at
from parsers.core.readers.line_reader import MalformedError
from parsers.core.readers.numbers import NUMERAL, number_of
from parsers.core.readers.prefixes import rank_in
from parsers.training import limits

TAG = rf"[^\s:]{{1,{limits.NAME_CHARACTERS}}}"
_WORDS = r"[A-Z][A-Za-z\d-]{0,20}(?: [^\s:]{1,20}){1,8}"  # in place of a tag: `Top-1 Accuracy`, or a message
_RECORD = re.compile(
    rf":::\S+\s+(?:\S+\s+)?(?P<time>{NUMERAL})\s+\(.*?\)\s+(?P<tag>{TAG}|{_WORDS})(?::\s*(?P<value>.*))?", re.ASCII
)
_OWN_WORKER = re.compile(r"(?:\[(\d{1,7})\]|(?<![\d.])(\d{1,7}))$", re.ASCII)
_JSON_ENDINGS = ("}", "]", '"', "e")  # the last is that of `true` and `false`


class NvlogRecord(NamedTuple):
    time_s: float
    tag: str
    value: Any  # None if it has none


class Writer(NamedTuple):
    worker: int
    is_own: bool  # the record names its worker itself, and not through a launcher


def decode(body: str) -> NvlogRecord:
    """Raises MalformedError."""
    found = _RECORD.fullmatch(body)
    if not found:
        raise MalformedError("expected a model, a time, (file:line) and a tag")
    value = None if found["value"] is None else _decode_value(found["value"])
    return NvlogRecord(float(found["time"]), found["tag"], value)


def _decode_value(text: str) -> Any:
    number = number_of(text)
    if number is not None:
        return number
    value, end = json_at(text)
    shows_its_own_end = isinstance(value, dict | list | str)
    if end < len(text) and not shows_its_own_end:
        raise MalformedError("other text runs into the value")
    return value


def is_closed(body: str) -> bool:
    """Whether nothing can be missing from the end. A number or a tag may have lost characters, and a tag its value."""
    try:
        record = decode(body)
    except MalformedError:
        return False
    if record.tag == "run_final":
        return True
    return isinstance(record.value, dict | list | str | bool) and body.endswith(_JSON_ENDINGS)


def writer_in(lead: str) -> Writer:
    if own := _OWN_WORKER.search(lead):
        return Writer(int(own[1] or own[2]), is_own=True)
    return Writer(rank_in(lead) or 0, is_own=False)
