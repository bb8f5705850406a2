"""What every chart is made of: lines of text, notes for its title, colours and a legend."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from parsers.core.model.figures import MOST_SERIES, Mark
from tui.charts.controls import Controls
from tui.text import styles
from tui.text.escaping import one_line
from tui.text.fitting import fitted

# Each says the same as a colour.
FILLS = "█▓▒░=+"
POINTS = "•×+o#~"

_MARK_STYLES = {"plain": styles.FAINT, "cursor": styles.FAINT, "warning": styles.WARNING, "error": styles.ERROR}
_LEGEND_PADDING = 4  # cells of an entry beside its name: the glyph and three spaces
_SHORTEST_LEGEND_NAME = 6
_AROUND_PUNCTUATION = re.compile(r"(?<=[\W_])|(?=[\W_])")


@dataclass(frozen=True)
class Drawing:
    lines: list[Text]
    notes: Sequence[str] = ()  # they follow the title
    stops: Sequence[float] = ()  # the places in view at which the cursor has something to read out


def nothing(reason: str) -> Drawing:
    return Drawing([Text(f" {reason}", styles.FAINT)])


def style_of(mark: Mark) -> str:
    return _MARK_STYLES[mark.role]


def fill_of(series: int) -> str:
    return FILLS[series % len(FILLS)]


def zoom_notes(controls: Controls) -> list[str]:
    return [f"zoom ×{2**controls.zoom:,}"] if controls.zoom else []


def colour_numbers(wanted: Sequence[int | None]) -> list[int]:
    """Each series gets the colour that it asks for, unless an earlier one has it."""
    taken: list[int] = []
    for position, number in enumerate(wanted):
        start = position if number is None else number
        in_turn = [(start + step) % MOST_SERIES for step in range(MOST_SERIES)]
        taken.append(next((colour for colour in in_turn if colour not in taken), in_turn[0]))
    return taken


def legend(
    labels: Sequence[str], glyphs: Sequence[str], width: int, colours: Sequence[int] = (), values: Sequence[str] = ()
) -> Text:
    """One line with each series' glyph, name and value. Names are shortened if they do not all fit."""
    values = [f" {value}" for value in values] or [""] * len(labels)
    width -= sum(map(len, values))
    name_width = max(_SHORTEST_LEGEND_NAME, width // max(1, len(labels)) - _LEGEND_PADDING)
    if len(set(labels)) > 1 and sum(len(label) + _LEGEND_PADDING for label in labels) > width:
        labels = _what_differs(labels)
    crowded = sum(len(label) + _LEGEND_PADDING for label in labels) > width
    line = Text()
    for series, label in enumerate(labels):
        name = fitted(label, name_width) if crowded else Text(one_line(label))
        name.rstrip()
        glyph = (glyphs[series % len(glyphs)], styles.series_colour(colours[series] if colours else series))
        line += Text.assemble(" ", glyph, " ", name, (values[series], "bold"), " ")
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
