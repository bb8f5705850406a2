"""Options: declared once, each becomes a flag, a keyword of `load` and a setting on screen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from parsers.core.errors import GpulensError

T = TypeVar("T")

_LARGEST_INTEGER = 10**9


@dataclass(frozen=True)
class Dial:
    """Two keys that step an option down and up through usual values."""

    down: str
    up: str
    stops: tuple[float, ...]

    def turned(self, value: float, key: str) -> float:
        """The next stop in the key's direction, or the same value at the end."""
        if key == self.up:
            return min((stop for stop in self.stops if stop > value), default=value)
        return max((stop for stop in self.stops if stop < value), default=value)


@dataclass(frozen=True)
class Option(Generic[T]):
    """One setting of a kind's analysis.

    Values travel as the text that a user would type, so that any state of the screen can become a command.
    """

    name: str
    default: str
    parse: Callable[[str], T]  # raises ValueError with what it expects
    metavar: str
    help: str
    dial: Dial | None = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def value(self, text: str) -> T:
        try:
            return self.parse(text.strip())
        except ValueError as error:
            raise GpulensError(f"{self.flag} {text!r}: {error}") from None


def number_between(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise ValueError(f"expected a number from {low:g} to {high:g}")
        return value

    return parse


def positive_integer(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _LARGEST_INTEGER:
        raise ValueError(f"expected a whole number from 1 to {_LARGEST_INTEGER:,}")
    return int(text)


def optional(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    """The same parser, but the empty text is None."""
    return lambda text: parse(text) if text else None
