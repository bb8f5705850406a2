"""Which columns of a table are in view, and how wide each is."""

from collections.abc import Mapping, Sequence

from parsers.core.model.columns import Column

GAP = 2  # cells between two columns
_NARROWEST_TEXT = 10


def frozen_count(columns: Sequence[Column]) -> int:
    """How many columns stay in view while the others scroll: the first and, if that is `run`, the next."""
    starts_with_run = bool(columns) and columns[0].name == "run"
    return min(len(columns), 2 if starts_with_run else 1)


def fitted_widths(natural: Mapping[Column, int], available: int) -> dict[Column, int]:
    """The width of each column. Long texts are cut, and then get back what is spare, sentences first."""
    widths = {column: _cut_width(column, width, available) for column, width in natural.items()}
    spare = available - sum(widths.values()) - GAP * (len(widths) - 1)
    sentences = [column for column in natural if column.type.look == "prose"]
    for column in [*sentences, *natural]:
        missing = natural[column] - widths[column]
        extra = max(0, min(spare, missing))
        widths[column] += extra
        spare -= extra
    return widths


def _cut_width(column: Column, width: int, available: int) -> int:
    """A run gets a fifth of the table, and another text two fifths. A number is never cut."""
    if column.type.storage != "text":
        return width
    fifths = 1 if column.name == "run" else 2
    widest = max(_NARROWEST_TEXT, available * fifths // 5)
    return min(width, widest)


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


def scrolled_to(cursor: int, widths: Mapping[Column, int], first: int, available: int) -> int:
    """The first scrolling column, as near to `first` as shows the cursor's column in full."""
    columns = list(widths)
    wanted = columns[cursor]
    first = max(frozen_count(columns), min(first, cursor))
    while first < cursor and in_view(widths, first, available).get(wanted) != widths[wanted]:
        first += 1
    return first
