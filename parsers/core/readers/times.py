"""Dates and times as logs spell them."""

import re
from datetime import UTC, datetime
from math import inf, nan

STAMP = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?"

_STAMP = re.compile(STAMP, re.ASCII)


def seconds_of(clock: str) -> float:
    """A duration such as `08:26` or `1:08:26.5`, in seconds."""
    seconds = 0.0
    for part in clock.split(":"):
        seconds = 60 * seconds + float(part)
    return seconds


def last_stamp(text: str) -> float:
    """The last date and time in the text, in Unix seconds: NaN without one, infinite if no calendar has it.

    Logs leave out their time zone, and only differences are used, so all are taken as UTC.
    """
    stamps = _STAMP.findall(text)
    if not stamps:
        return nan
    try:
        moment = datetime.fromisoformat(stamps[-1])
    except ValueError:
        return inf
    return moment.replace(tzinfo=UTC).timestamp()
