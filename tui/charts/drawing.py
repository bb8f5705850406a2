"""What every chart is made of: lines of text, notes for its title, colours and a legend."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from tui.text.escaping import one_line
from tui.text.fitting import fitted

# Those of the terminal's own colours that read on light and dark alike. Each has a glyph that says the same.
COLOURS = ("cyan", "magenta", "green", "red", "blue", "default")
FILLS = "█▓▒░=+"
POINTS = "•×+o#~"

_LEGEND_PADDING = 4  # cells of an entry beside its name: the glyph and three spaces
_SHORTEST_LEGEND_NAME = 6
_AROUND_PUNCTUATION = re.compile(r"(?<=[\W_])|(?=[\W_])")


@dataclass(frozen=True)
class Drawing:
    lines: list[Text]
    notes: Sequence[str] = ()  # they follow the title


def nothing(reason: str) -> Drawing:
    return Drawing([Text(f" {reason}", "dim")])


def colour_of(series: int) -> str:
    return COLOURS[series % len(COLOURS)]


def fill_of(series: int) -> str:
    return FILLS[series % len(FILLS)]


def legend(labels: Sequence[str], glyphs: str, width: int) -> Text:
    """One line with each series' glyph and name. Names are shortened if they do not all fit."""
    name_width = max(_SHORTEST_LEGEND_NAME, width // max(1, len(labels)) - _LEGEND_PADDING)
    if len(set(labels)) > 1 and max(map(len, labels)) > name_width:
        labels = _what_differs(labels)
    crowded = sum(len(label) + _LEGEND_PADDING for label in labels) > width
    line = Text()
    for series, label in enumerate(labels):
        name = fitted(label, name_width) if crowded else Text(one_line(label))
        name.rstrip()
        glyph = glyphs[series % len(glyphs)]
        line += Text.assemble(" ", (glyph, colour_of(series)), " ", name, " ")
    return line


def _what_differs(labels: Sequence[str]) -> list[str]:
    """The labels without the words that all of them begin or end with."""
    split_labels = [_AROUND_PUNCTUATION.split(label) for label in labels]
    first = split_labels[0]
    for end in (0, -1):
        while all(len(words) > 1 and words[end] == first[end] for words in split_labels):
            for words in split_labels:
                del words[end]
    return ["".join(words) for words in split_labels]
