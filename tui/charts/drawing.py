"""What every chart is made of: lines of text, notes for its title, colours and a legend."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from parsers.core.model.figures import MOST_SERIES, Mark
from tui.charts.controls import Controls
from tui.text import styles
from tui.text.fitting import fitted

# Each says the same as a colour.
FILLS = "█▓▒░=+"
POINTS = "•×+o#~"

_MARK_STYLES = {"plain": styles.FAINT, "cursor": styles.FAINT, "warning": styles.WARNING, "error": styles.ERROR}
_LEGEND_PADDING = 4  # cells of an entry beside its name: the glyph and three spaces
_SHORTEST_LEGEND_NAME = 12
_FOLDERS_OR_SUFFIX = re.compile(r"^.*/(?=[^/]+\.[a-z]+$)|\.(?:txt|log|out|csv|jsonl?)$")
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
    """One line with each series' glyph, name and value. Where names must be shortened, the first keep the most."""
    values = [f" {value}" for value in values] or [""] * len(labels)
    room = width - sum(map(len, values)) - _LEGEND_PADDING * len(labels)
    for shorten in (_without_folders, _what_differs):
        if sum(map(len, labels)) > room and len(set(labels)) > 1:
            labels = shorten(labels)
    line = Text()
    for series, name_width in enumerate(_name_widths(labels, room)):
        glyph = (glyphs[series % len(glyphs)], styles.series_colour(colours[series] if colours else series))
        name = Text.assemble(" ", fitted(labels[series], name_width)) if name_width else ""
        line += Text.assemble(" ", glyph, name, (values[series], "bold"), " ")
    return line


def _name_widths(labels: Sequence[str], room: int) -> list[int]:
    """An equal share for each, but enough to be read. Those for which nothing is left go without a name."""
    fits = sum(map(len, labels)) <= room
    share = room if fits else max(_SHORTEST_LEGEND_NAME, room // len(labels))
    widths = []
    for label in labels:
        wanted = min(len(label), share)
        widths.append(wanted if wanted <= room else 0)
        room -= widths[-1]
    return widths


def _without_folders(labels: Sequence[str]) -> Sequence[str]:
    """Files by their stems, if those tell them apart."""
    stems = [_FOLDERS_OR_SUFFIX.sub("", label) for label in labels]
    return stems if len(set(stems)) == len(set(labels)) else labels


def _what_differs(labels: Sequence[str]) -> Sequence[str]:
    """The labels without the words that all of them begin or end with."""
    split_labels = [_AROUND_PUNCTUATION.split(label) for label in labels]
    first = split_labels[0]
    for end in (0, -1):
        while all(len(words) > 1 and words[end] == first[end] for words in split_labels):
            for words in split_labels:
                del words[end]
    return ["".join(words) for words in split_labels]
