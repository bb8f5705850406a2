"""The time on the wall, as system logs and PyTorch write it: often without a year, and seldom with a zone.

The logs of one cluster agree on it, so events in different files can be set against each other. A zone is ignored.
"""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from parsers.core.readers.times import LEAP_YEAR

_SECONDS_IN_A_YEAR = 366 * 86_400
_EARLIEST_DATE_S, _LATEST_DATE_S = 9e8, 7e9
_MONTHS = {
    name: number
    for language in (
        "jan feb mar apr may jun jul aug sep oct nov dec",
        "jan feb mär apr mai jun jul aug sep okt nov dez",
        "ene feb mar abr may jun jul ago sep oct nov dic",
    )
    for number, name in enumerate(language.split(), start=1)
}
_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d(?:[.,]\d{1,9})?)"
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        rf"(?P<year>\d{{4}})[-/]?(?P<month>\d\d)[-/]?(?P<day>\d\d)(?:[T_]| +){_CLOCK}(?:Z|[-+]\d\d:?\d\d)?",
        rf"\b[IWEF](?P<month>\d\d?)(?P<day>\d\d) {_CLOCK}",  # glog
        rf"\b(?P<month>\d\d?)[月월] +(?P<day>\d\d?) {_CLOCK}",
        rf"\b(?P<month>[^\W\d]{{3}}) +(?P<day>\d\d?) (?P<year>\d{{4}}) {_CLOCK}",
        rf"\b(?P<month>[^\W\d]{{3}}) +(?P<day>\d\d?) {_CLOCK}(?: (?:[A-Z]{{3,4}} )?(?P<year>\d{{4}})\b)?",
    )
]


class WallTime(NamedTuple):
    text: str
    seconds: float  # as if it were UTC


def wall_time(text: str) -> WallTime | None:
    for spelling in _SPELLINGS:
        found = spelling.search(text)
        if found and (seconds := _seconds_of(found.groupdict())) is not None:
            return WallTime(found[0], seconds)
    return None


def wall_seconds(text: str) -> float | None:
    found = wall_time(text)
    return found.seconds if found else None


def as_iso(text: str) -> str:
    """The time in the text as `2026-03-04 10:12:06`, or nothing."""
    seconds = wall_seconds(text)
    return "" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


def has_a_date(seconds: float) -> bool:
    """False for a time of day, and for one that counts from a boot or a launch."""
    return bool(_EARLIEST_DATE_S < seconds < _LATEST_DATE_S)


def seconds_between(earlier: float, later: float) -> float:
    """Whatever their years, since either may lack one."""
    difference = _in_the_leap_year(later) - _in_the_leap_year(earlier)
    half_a_year = _SECONDS_IN_A_YEAR / 2
    return (difference + half_a_year) % _SECONDS_IN_A_YEAR - half_a_year


def _in_the_leap_year(seconds: float) -> float:
    return datetime.fromtimestamp(seconds, UTC).replace(year=LEAP_YEAR).timestamp()


def _seconds_of(parts: dict[str, str]) -> float | None:
    try:
        month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
        year = int(parts.get("year") or LEAP_YEAR)
        minute = datetime(year, month, int(parts["day"]), int(parts["hour"]), int(parts["minute"]), tzinfo=UTC)
    except ValueError:
        return None
    is_plausible = 1970 <= year < 2200
    return minute.timestamp() + float(parts["second"].replace(",", ".")) if is_plausible else None
