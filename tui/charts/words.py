"""Figures that are text: a note, a tree of causes, and lines of a log."""

from rich.text import Text

from parsers.core.model.figures import Branch, Note, Quotation, Tree
from tui.charts.controls import Controls
from tui.charts.drawing import Drawing
from tui.text.escaping import one_line
from tui.text.fitting import wrapped
from tui.text.styles import FAINT, SIGNS

_WIDEST_PARAGRAPH = 130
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
    first = max(0, min(about - int(height * _LINES_BEFORE_SHARE), len(numbers) - height))
    number_width = len(str(numbers[-1]))
    lines = []
    for number, text in figure.lines[first : first + height]:
        is_it = number == figure.about
        margin = (f"{'▸' if is_it else ' '}{number:>{number_width}} ", "bold" if is_it else FAINT)
        line = Text.assemble(margin, (one_line(text[:width]), "bold" if is_it else FAINT))
        line.truncate(width - 1, overflow="ellipsis")
        lines.append(line)
    return Drawing(lines)
