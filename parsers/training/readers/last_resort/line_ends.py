"""Tells whether a last line without its newline is whole, by how the lines before it end."""

import re

from parsers.core.readers.prefixes import with_zeros_for_digits

_WHOLE_PART = re.compile(r"(?<![\d.])0+")
_DECIMALS = re.compile(r"\.0+(?:e[-+]0+)?$", re.IGNORECASE)
_LONGEST_END = 40
_MOST_SHAPES = 100
_FEWEST_TO_SHOW_FIXED_DECIMALS = 3


class LineEnds:
    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = {}  # for each last field's name, how often each shape was seen

    def add(self, name: str, value: str) -> None:
        """Notes the last field of a whole line."""
        shapes = self._counts.setdefault(name, {})
        shape = _shape_of(value)
        if shape in shapes or len(shapes) < _MOST_SHAPES:
            shapes[shape] = shapes.get(shape, 0) + 1

    def is_usual(self, name: str, value: str) -> bool:
        """Whether whole lines end like this, so that no digit can be missing."""
        shapes = self._counts.get(name, {})
        shape = _shape_of(value)
        if shape not in shapes:
            return False
        if not shape.endswith("0"):
            return True
        always_has_these_decimals = len(shapes) == 1 and bool(_DECIMALS.search(shape))
        return always_has_these_decimals and shapes[shape] >= _FEWEST_TO_SHOW_FIXED_DECIMALS


def _shape_of(value: str) -> str:
    """`0.00%` for `31.25%`."""
    return _WHOLE_PART.sub("0", with_zeros_for_digits(value.rstrip()[-_LONGEST_END:]))
