"""A widget of ready-made lines. No markup is parsed, and a line that did not change is not sent again."""

from itertools import zip_longest

from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget


class TextLines(Widget):
    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Text] = []

    def set_lines(self, *lines: Text) -> None:
        changed = [y for y, (old, new) in enumerate(zip_longest(self.lines, lines)) if old != new]
        self.lines = list(lines)
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        # Assembling turns a line's own style into a span, which is all that `render` looks at.
        segments = Text.assemble(self.lines[y]).render(self.app.console) if y < len(self.lines) else []
        return Strip(segments).apply_style(Style()).adjust_cell_length(self.size.width, Style())
