"""Which of a table's columns are in view, and how wide."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from parsers.core.model.columns import Column
from tui.explorer.state.ornaments import Sparklines
from tui.explorer.state.sheet import Sheet

GAP = 2
_NARROWEST_TEXT = 10
_ROOM_FOR_BARS = 100  # from this width, a bar is worth scrolling other columns out of view
_ROOM_FOR_SPARKLINES = 70
_ROOM_FOR_MINOR_COLUMNS = 105


@dataclass(frozen=True)
class Widths:
    of_columns: dict[Column, int]  # with their ornaments
    of_ornaments: dict[Column, int]

    @classmethod
    def fitted(cls, sheet: Sheet, available: int, widened: Collection[str] = ()) -> "Widths":
        """Long texts are cut, and then get back what is spare, sentences first. Ornaments get what is left."""
        natural = dict(sheet.widths)
        has_sentences = any(column.type.look == "prose" for column in natural)
        widths = {
            column: min(width, available) if column.name in widened else _cut(column, width, available, has_sentences)
            for column, width in natural.items()
        }
        if total_width(widths) > available and available < _ROOM_FOR_MINOR_COLUMNS:
            widths = {column: width for column, width in widths.items() if column not in sheet.dispensable} or widths

        ornaments = {}
        for column, ornament in sheet.ornaments.items():
            least = ornament.widths[0]
            room = _ROOM_FOR_SPARKLINES if isinstance(ornament, Sparklines) else _ROOM_FOR_BARS
            if column in widths and (available >= room or total_width(widths) + least < available):
                ornaments[column] = least
                widths[column] += least + 1
                natural[column] += least + 1

        for column in sorted(widths, key=lambda column: column.type.look != "prose"):
            widths[column] += max(0, min(available - total_width(widths), natural[column] - widths[column]))
        for column, least in ornaments.items():
            extra = max(0, min(available - total_width(widths), sheet.ornaments[column].widths[1] - least))
            ornaments[column] += extra
            widths[column] += extra
        return cls(widths, ornaments)


def total_width(widths: Mapping[Column, int]) -> int:
    return sum(widths.values()) + GAP * (len(widths) - 1)


def frozen_count(columns: Sequence[Column]) -> int:
    """How many columns stay in view while the others scroll: the first and, if that is `run`, the next."""
    starts_with_run = bool(columns) and columns[0].name == "run"
    return min(len(columns), 2 if starts_with_run else 1)


def _cut(column: Column, width: int, available: int, has_sentences: bool) -> int:
    """A run gets a fifth of the table, a name beside sentences a quarter, and other text more. Numbers stay."""
    if column.type.storage != "text":
        return width
    share = 0.4
    if column.name == "run":
        share = 0.2
    elif has_sentences and column.type.look != "prose":
        share = 0.25
    return min(width, max(_NARROWEST_TEXT, int(available * share)))


def in_view(widths: Mapping[Column, int], first: int, available: int) -> dict[Column, int]:
    """The frozen columns, then from `first` on as many as fit. A text at the edge is cut; a number is left out."""
    columns = list(widths)
    frozen = frozen_count(columns)
    shown = {}
    for column in columns[:frozen] + columns[max(first, frozen) :]:
        can_be_cut = column.type.storage == "text" and available >= _NARROWEST_TEXT
        if widths[column] > available and not can_be_cut:
            break
        shown[column] = min(available, widths[column])
        available -= widths[column] + GAP
    return shown


def scrolled_to(wanted: Column, widths: Mapping[Column, int], first: int, available: int) -> int:
    """The first scrolling column, as near to `first` as shows the cursor's column in full."""
    columns = list(widths)
    cursor = columns.index(wanted)
    first = max(frozen_count(columns), min(first, cursor))
    while first < cursor and in_view(widths, first, available).get(wanted) != widths[wanted]:
        first += 1
    return first
