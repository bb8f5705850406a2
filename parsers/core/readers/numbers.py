"""Numbers as logs spell them, one at a time or a column at once."""

import re
from math import inf

import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.readers.times import seconds_of

# Spelled so that Python's `re`, which backtracks, also stays linear on a long run of digits.
NUMERAL = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"

_DURATION = r"(?P<clock>\d{1,6}:\d\d:\d\d(?:\.\d+)?)"
_WITH_THOUSANDS = r"[-+]?\d{1,3}(?:,\d{3})+(?:\.\d+)?"
# What would make it the start of something else: a version, a date, a cut exponent, or a word such as `info`.
_GOES_ON = r"[\d.:-]|,\d|[eE][-+]?(?![a-z])|(?<=[a-zA-Z])[a-zA-Z]"

_NUMBER = re.compile(NUMERAL, re.ASCII)
_LEADING_NUMBER = re.compile(
    rf"\s*(?:{_DURATION}|(?P<grouped>{_WITH_THOUSANDS})|(?P<plain>{NUMERAL}))(?!{_GOES_ON})",
    re.ASCII,
)


def number_of(value: object) -> float | None:
    """The value as a float, if it is a number or a text that is nothing but one."""
    if isinstance(value, str):
        found = _NUMBER.fullmatch(value.strip())  # `strip` removes separator characters that `float` refuses
        return float(found[0]) if found else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value)
    except OverflowError:
        return inf if value > 0 else -inf


def leading_number(text: str) -> float | None:
    """The number at the start of `1,064.40`, `42.58%`, `615.5 (avg 615.1)` or `0:08:26`, which is in seconds."""
    number = number_of(text)
    if number is not None:
        return number
    found = _LEADING_NUMBER.match(text)
    if not found:
        return None
    if found["clock"]:
        return seconds_of(found["clock"])
    return float(found["plain"] or found["grouped"].replace(",", ""))


def to_numbers(texts: pa.Array, type: pa.DataType | None = None) -> pa.Array:
    """Texts that match NUMERAL as float64, or as another type. The empty text is unknown."""
    type = type or pa.float64()
    try:
        return texts.cast(type)
    except pa.ArrowInvalid:  # Arrow refuses an empty text, and a plus sign before an integer
        unsigned = pc.utf8_ltrim(texts, "+")
        return pc.if_else(pc.equal(texts, ""), None, unsigned).cast(type)
