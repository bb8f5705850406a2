"""Figures that are text: a note, a tree of causes, and lines of a log."""

import textwrap

from rich.text import Text

from parsers.core.model.figures import Branch, Note, Quotation, Tree
from tui.charts.controls import Controls
from tui.charts.drawing import Drawing
from tui.text.escaping import one_line
from tui.text.fitting import wrapped
from tui.text.styles import FAINT, SIGNS

_WIDEST_PARAGRAPH = 130
_MOST_LINES_OF_THE_EVIDENCE = 3
_LINES_BEFORE_SHARE = 0.65  # what led up to a line says more than what follows it


def lines_of(figure: Note | Tree, width: int) -> list[Text]:
    if isinstance(figure, Note):
        return wrapped(figure.text, width)
    return [line for branch in figure.branches for line in _branch_lines(branch, width)]


def draw(figure: Note | Tree, width: int, height: int, controls: Controls) -> Drawing:
    lines = lines_of(figure, width)
    if len(lines) > height:
        lines = [*lines[: height - 1], Text(" … p shows the rest", FAINT)]
    return Drawing(lines)


def _branch_lines(branch: Branch, width: int) -> list[Text]:
    sign = SIGNS.get(branch.severity or "")
    if sign:
        lead = Text.assemble(" ", sign)
    elif branch.depth:
        lead = Text(" " * (2 * branch.depth + 1)) + Text("└", FAINT)
    else:
        lead = Text("  ")
    lines = []
    for number, piece in enumerate(wrapped(branch.text, max(3, min(width, _WIDEST_PARAGRAPH) - lead.cell_len))):
        if sign:
            piece.stylize("bold")
        lines.append(Text.assemble(" " * lead.cell_len if number else lead, piece))
    place = Text(one_line(branch.place), FAINT)
    if lines and place and (gap := width - lines[0].cell_len - place.cell_len - 1) > 1:
        lines[0] = Text.assemble(lines[0], " " * gap, place)
    return lines


def draw_quotation(figure: Quotation, width: int, height: int, controls: Controls) -> Drawing:
    numbers = [number for number, _ in figure.lines]
    about = numbers.index(figure.about) if figure.about in numbers else len(numbers) - 1
    number_width = len(str(numbers[-1]))
    room = max(1, width - number_width - len("▸  "))
    most_of_its_own = max(1, min(_MOST_LINES_OF_THE_EVIDENCE, height // 2))
    own = textwrap.wrap(
        one_line(figure.lines[about][1][: most_of_its_own * width]), room, max_lines=most_of_its_own, placeholder="…"
    )
    height -= len(own[1:])
    first = max(0, min(about - int(height * _LINES_BEFORE_SHARE), len(numbers) - height))
    lines = []
    for number, text in figure.lines[first : first + height]:
        if number == figure.about and own:
            margins = [f"▸{number:>{number_width}} ", *[" " * (number_width + 2)] * len(own)]
            lines += [Text(margin + piece, "bold") for margin, piece in zip(margins, own, strict=False)]
        else:
            lines.append(Text(f" {number:>{number_width}} {one_line(text[:width])}", FAINT))
    for line in lines:
        line.truncate(width - 1, overflow="ellipsis")
    return Drawing(lines)
