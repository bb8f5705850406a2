"""Dates and times as logs spell them."""

import re
from datetime import UTC, datetime
from math import inf, nan

STAMP = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?"

# Also `2026/03/02 09:00:00`, an offset from UTC, and `03/02 09:00:00` as detectron2 and mmengine begin their lines.
ANY_STAMP = (
    r"(?:\d{4}(?:-\d\d-|/\d\d/)\d\d|(?<![\d/])[01]\d/\d\d(?= \d\d:\d\d:\d\d(?:\]| d2\.| - )))"
    r"[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z\b| ?[-+](?:0\d|1[0-4]):?[034][05]\b)?"
)

_STAMP = re.compile(ANY_STAMP, re.ASCII)
_YEARLESS_DATE = re.compile(r"\d\d/")
LEAP_YEAR = 2000  # stands in for a year that is left out


def seconds_of(clock: str) -> float:
    """A duration such as `08:26` or `1:08:26.5`, in seconds."""
    seconds = 0.0
    for part in clock.split(":"):
        seconds = 60 * seconds + float(part)
    return seconds


def last_stamp(text: str) -> float:
    """The last date and time in the text, in Unix seconds: NaN without one, infinite if no calendar has it.

    Most logs leave out their time zone. Only differences are used, so such a time is taken as UTC.
    """
    stamps = _STAMP.findall(text)
    if not stamps:
        return nan
    stamp = stamps[-1]
    if _YEARLESS_DATE.match(stamp):
        stamp = f"{LEAP_YEAR}/{stamp}"
    try:
        moment = datetime.fromisoformat(stamp.replace("/", "-"))
    except ValueError:
        return inf
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
