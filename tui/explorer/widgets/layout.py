"""Which columns of a table are in view, and how wide each is."""

from collections.abc import Mapping, Sequence

from parsers.core.model.columns import Column

GAP = 2
_NARROWEST_TEXT = 10


def frozen_count(columns: Sequence[Column]) -> int:
    """The first column stays in view; if that is `run`, so does the next."""
    return min(len(columns), 2 if columns and columns[0].name == "run" else 1)


def fitted_widths(natural: Mapping[Column, int], room: int) -> dict[Column, int]:
    """Numbers are never cut. Long texts are, but only as far as it takes; sentences share what is left."""
    sentences = [column for column in natural if column.type.look == "prose"]
    widths = {
        column: min(width, max(_NARROWEST_TEXT, room // 5 if column.name == "run" else room * 2 // 5))
        if column.type.storage == "text"
        else width
        for column, width in natural.items()
    }
    spare = room - sum(widths.values()) - GAP * (len(widths) - 1)
    for column in sentences + list(natural):
        extra = max(0, min(spare, natural[column] - widths[column]))
        widths[column] += extra
        spare -= extra
    return widths


def in_view(widths: Mapping[Column, int], first: int, room: int) -> dict[Column, int]:
    """The frozen columns, then from `first` on as many as fit. A text at the edge is cut; a number is left out."""
    columns = list(widths)
    frozen = frozen_count(columns)
    shown = {}
    for column in columns[:frozen] + columns[max(first, frozen) :]:
        if widths[column] > room and (column.type.storage != "text" or room < _NARROWEST_TEXT):
            break
        shown[column] = min(room, widths[column])
        room -= widths[column] + GAP
    return shown


def scrolled_to(cursor: int, widths: Mapping[Column, int], first: int, room: int) -> int:
    """The nearest first scrolling column at which the cursor's is wholly in view."""
    columns = list(widths)
    frozen = frozen_count(columns)
    first = max(frozen, min(first, cursor))
    while first < cursor and in_view(widths, first, room).get(columns[cursor]) != widths[columns[cursor]]:
        first += 1
    return first
