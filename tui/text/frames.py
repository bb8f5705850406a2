"""The titled borders of panes."""

from collections.abc import Sequence

from rich.text import Text

from tui.text.styles import FAINT

SIDE = "│"
_SHORTEST_CUT_TEXT = 8  # with fewer cells left, it is not shown at all


def rule(left: Text, right: Text, width: int, corners: str = "") -> Text:
    """A line with a text at each end. If both do not fit, the right one is cut."""
    start, end = corners[:1], corners[1:]
    room = width - len(corners) - len("─  ─")
    left, right = left.copy(), right.copy()
    left.truncate(max(1, room), overflow="ellipsis")
    room -= left.cell_len + len("─  ")
    if room < min(right.cell_len, _SHORTEST_CUT_TEXT):
        right = Text()
    right.truncate(max(1, room), overflow="ellipsis")
    for text in (left, right):
        if text:
            text.pad(1)
    dashes = "─" * (width - len(corners) - left.cell_len - right.cell_len - 2)
    line = Text.assemble((f"{start}─", FAINT), left, (dashes, FAINT), right, (f"─{end}", FAINT))
    line.truncate(width)
    return line


def framed(top: Text, lines: Sequence[Text], width: int, height: int) -> list[Text]:
    """The lines under a top rule with corners, between two sides, and above a bottom rule."""
    inner = padded(lines, width - 2, height - 2)
    sides = [Text.assemble((SIDE, FAINT), line, (SIDE, FAINT)) for line in inner]
    return [top, *sides, rule(Text(), Text(), width, "╰╯")]


def padded(lines: Sequence[Text], width: int, height: int) -> list[Text]:
    """Exactly so many lines of exactly that width."""
    result = [lines[y].copy() if y < len(lines) else Text() for y in range(height)]
    for line in result:
        line.truncate(width, pad=True)
    return result
