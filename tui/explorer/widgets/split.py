"""How the screen's body is shared between the table and the charts."""

from dataclasses import dataclass
from enum import Enum, auto

from tui.explorer.state.sheet import Sheet

# From this size, panes have borders. Below it, those give way to rows.
_FRAMED_FROM = (90, 28)
_SIDE_BY_SIDE_FROM = 150  # columns
_WIDEST_TABLE_BESIDE_CHARTS = 0.62
_NARROWEST_TABLE_BESIDE_CHARTS = 0.4
_TABLE_SHARE = 0.52  # of the height, where the table has more rows than fit
_TABLE_SHARE_ABOVE_WORDS = 0.6
_LEAST_CHART_LINES = 5
_TABLE_MARGINS = 6  # its border, gutter and last cell


class ChartSize(Enum):
    USUAL = auto()
    FULL = auto()
    GRID = auto()  # full, with the kind's main charts
    HIDDEN = auto()


def has_frames(width: int, height: int) -> bool:
    return width >= _FRAMED_FROM[0] and height >= _FRAMED_FROM[1]


@dataclass(frozen=True)
class Split:
    width: int
    height: int


def table_part(body: Split, sheet: Sheet | None, lines_around_rows: int, size: ChartSize) -> Split:
    """A short table stands above the charts and leaves them its room. A long, narrow one stands beside them."""
    if not sheet or size is ChartSize.HIDDEN:
        return body
    is_of_words = any(column.type.look == "prose" for column in sheet.columns)
    most_lines = round(body.height * (_TABLE_SHARE_ABOVE_WORDS if is_of_words else _TABLE_SHARE))
    wanted_lines = lines_around_rows + (len(sheet) if size is ChartSize.USUAL else 1)
    wanted_width = sheet.opening_width + _TABLE_MARGINS
    is_narrow = wanted_width <= body.width * _WIDEST_TABLE_BESIDE_CHARTS
    if wanted_lines > most_lines and body.width >= _SIDE_BY_SIDE_FROM and is_narrow:
        return Split(max(wanted_width, round(body.width * _NARROWEST_TABLE_BESIDE_CHARTS)), body.height)
    lines = min(wanted_lines, max(most_lines, lines_around_rows + 1))
    return Split(body.width, lines) if body.height - lines >= _LEAST_CHART_LINES else body
