"""Ready-made lines of text, and the widget that shows them."""

from itertools import zip_longest

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

_NARROWEST_CUT_TEXT = 6  # with fewer cells left, it is not shown at all
_ACTION = "action"


class TextLines(Widget):
    """Shows lines as they are: no markup is parsed, and a line that did not change is not sent again."""

    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Text] = []

    async def on_mouse_down(self, event: events.MouseDown) -> None:
        if action := event.style.meta.get(_ACTION):
            await self.screen.run_action(action)

    def set_lines(self, *lines: Text) -> None:
        changed = [y for y, (old, new) in enumerate(zip_longest(self.lines, lines)) if old != new]
        self.lines = list(lines)
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def set_lines_and_height(self, *lines: Text) -> None:
        if len(lines) != len(self.lines):
            self.styles.height = len(lines)
        self.set_lines(*lines)

    def render_line(self, y: int) -> Strip:
        # Assembling turns a line's own style into a span, which is all that `render` looks at.
        segments = Text.assemble(self.lines[y]).render(self.app.console) if y < len(self.lines) else []
        return Strip(segments).adjust_cell_length(self.size.width).apply_style(self.rich_style)


def on_click(action: str) -> Style:
    """Makes text run one of the screen's actions."""
    return Style(meta={_ACTION: action})


def spread(left: Text, right: Text, width: int, keep_right: bool = False) -> Text:
    """A line with one text at each end. If both do not fit, the right one is cut, or with `keep_right` the left."""
    left, right = left.copy(), right.copy()
    kept, cut = (right, left) if keep_right else (left, right)
    kept.truncate(width, overflow="ellipsis")
    cells_left = width - kept.cell_len - 1
    if cells_left < _NARROWEST_CUT_TEXT:
        cut.plain = ""
    cut.truncate(max(cells_left, 1), overflow="ellipsis")
    gap = " " * (width - left.cell_len - right.cell_len)
    return Text.assemble(left, gap, right)
