"""Which figures fit into an area, and where each goes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from parsers.core.model import figures
from parsers.core.model.figures import Figure
from tui.charts import bars, words

# A further chart is only drawn where it gets this much.
_GOOD_WIDTH = 56
_GOOD_HEIGHT = 11
_LEAST_LIST_HEIGHT = 9  # of bars, which scroll
_LEAST_CHART_HEIGHT = 8  # of the only one, where the room would else be blank
_LEAST_WORDS_HEIGHT = 5
_WIDE_CHART = 100  # more gains little
_TALL_CHART = 15
_MOST_TRIED = 12
_NARROWEST_WORDS = 24


@dataclass(frozen=True)
class Slot:
    figure: Figure
    height: int


@dataclass
class _Stack:
    """Figures above one another. A height of None takes what is spare."""

    room: int
    figures: list[Figure] = field(default_factory=list)
    heights: list[int | None] = field(default_factory=list)

    @property
    def spare(self) -> int:
        return self.room - sum(_TALL_CHART if height is None else height for height in self.heights)

    def takes(self, figure: Figure, height: int | None) -> bool:
        least = _GOOD_HEIGHT if height is None else _LEAST_LIST_HEIGHT
        if all(isinstance(earlier, figures.Words) for earlier in self.figures):
            least = min(least, _LEAST_CHART_HEIGHT)
        if isinstance(figure, figures.Words):
            least = _LEAST_WORDS_HEIGHT
        return not self.figures or self.spare >= min(height or least, least)

    def add(self, figure: Figure, height: int | None) -> None:
        fits_whole = height is not None and height <= self.spare
        self.figures.append(figure)
        self.heights.append(height if fits_whole else None)

    def slots(self) -> list[Slot]:
        heights = self.heights if None in self.heights else [*self.heights[:-1], None]
        shares = iter(shares_of(self.room - sum(filter(None, heights)), heights.count(None)))
        return [Slot(figure, height or next(shares)) for figure, height in zip(self.figures, heights, strict=True)]


Band = list[list[Slot]]  # columns of one height, side by side


def packed(candidates: Iterator[Figure], width: int, height: int, border: int) -> list[Band]:
    """Words and timelines span the width, and so does a first chart if the area is tall. The others stand in columns.

    Only as many figures are asked for as it takes.
    """
    column_count = max(1, min(width // _GOOD_WIDTH, math.ceil(width / _WIDE_CHART)))
    top = _Stack(height)
    figure = next(candidates, None)
    while figure and (column_count == 1 or _spans(figure, top)):
        natural = _natural_height(figure, width, border)
        if not top.takes(figure, natural):
            return [[top.slots()]]
        top.add(figure, natural)
        figure = next(candidates, None) if top.spare >= _LEAST_WORDS_HEIGHT else None

    room = top.spare if None not in top.heights else min(top.spare, height // 2)
    columns = [_Stack(room) for _ in range(column_count)]
    for _ in range(_MOST_TRIED):
        if figure is None or (top.figures and not top.takes(figure, None)):
            break
        emptiest = max(columns, key=lambda column: column.spare)
        natural = _natural_height(figure, width // column_count, border)
        if emptiest.takes(figure, natural):
            emptiest.add(figure, natural)
        has_room = any(not column.figures or column.spare >= _LEAST_WORDS_HEIGHT for column in columns)
        figure = next(candidates, None) if has_room else None
    return _bands(top, [column for column in columns if column.figures])


def shares_of(total: int, count: int, gap: int = 0) -> list[int]:
    total -= gap * (count - 1)
    return [total // count + (number < total % count) for number in range(count)]


def _bands(top: _Stack, columns: Sequence[_Stack]) -> list[Band]:
    if not columns:
        return [[top.slots()]] if top.figures else []
    if None in top.heights and not any(None in column.heights for column in columns):
        needed = max(column.room - column.spare for column in columns)
        for column in columns:
            column.room = needed
    below = [column.slots() for column in columns]
    top.room -= columns[0].room
    return [[top.slots()], below] if top.figures else [below]


def _spans(figure: Figure, top: _Stack) -> bool:
    if isinstance(figure, figures.Note | figures.Tree | figures.Timeline | figures.Panels):
        return True
    is_first_chart = all(isinstance(earlier, figures.Words) for earlier in top.figures)
    return is_first_chart and top.spare >= 2 * _TALL_CHART and not isinstance(figure, figures.Bars)


def _natural_height(figure: Figure, width: int, border: int) -> int | None:
    """The lines that it fills, with its border. None if it fills any number."""
    match figure:
        case figures.Note() | figures.Tree():
            return len(words.lines_of(figure, max(width - 2 * (border - 1), _NARROWEST_WORDS))) + border
        case figures.Bars():
            return bars.natural_height(figure) + border
        case figures.Heatmap():
            return len(figure.row_labels) + 2 + border
        case figures.Timeline():
            return len(figure.lanes) + 2 + border
    return None
