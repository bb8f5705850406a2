"""What each colour means. These are the terminal's named colours, to which a theme gives its own shades."""

from typing import NamedTuple

ACCENT = "cyan"
ERROR = "red"
WARNING = "yellow"
GOOD = "green"
FAINT = "dim"
PLAIN = "default"

# For runs and categories. None of them is red or yellow.
_SERIES = ("cyan", "magenta", "green", "blue", PLAIN, "bright_black")


class Sign(NamedTuple):
    symbol: str
    style: str


_BAD = Sign("✖", f"bold {ERROR}")
_DOUBTFUL = Sign("▲", WARNING)
_FINE = Sign("✔", GOOD)

# The words of columns with a declared order, which hold verdicts and never a user's own text.
SIGNS = {
    **dict.fromkeys(("error", "failed", "crashed", "regressed"), _BAD),
    **dict.fromkeys(("warning", "partial", "worse", "aborted", "cut short"), _DOUBTFUL),
    **dict.fromkeys(("success", "ok", "better"), _FINE),
    "info": Sign("i", "bold"),
}


def series_colour(number: int) -> str:
    return _SERIES[number % len(_SERIES)]
