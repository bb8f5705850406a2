"""The lines below the table: a notice, and the status line with key hints or progress."""

from collections.abc import Sequence

from rich.text import Text

from parsers.core.monitor import Monitor
from parsers.core.words import byte_size
from tui.explorer.state.explorer import ExplorerState
from tui.explorer.state.navigation import Navigation
from tui.explorer.state.sheet import Sheet
from tui.explorer.widgets.lines import TextLines, spread
from tui.text.fitting import wrapped

_MOST_NOTICE_LINES = 6
_SLOW_SECONDS = 0.2  # work that ends sooner shows no progress
_PROGRESS_CELLS = 10


class FooterBars(TextLines):
    def __init__(self, state: ExplorerState) -> None:
        super().__init__("footer")
        self.notice = Text()
        self._state = state

    def draw(self, width: int) -> None:
        notice = [Text(line.plain, self.notice.style) for line in wrapped(self.notice.plain, width)]
        self.set_lines_and_height(*notice[:_MOST_NOTICE_LINES], self._status_line(width))

    def _status_line(self, width: int) -> Text:
        state = self._state
        following = "following  " if state.session.following else ""
        position = _position(state.rows.sheet, state.navigation.here.row)
        right = Text.assemble((following, "bold green"), position, " ")
        monitor = state.progress
        if monitor and (state.session.reading or monitor.seconds > _SLOW_SECONDS):
            left = Text(f" {_progress(monitor)}")
        else:
            left = _hint_line(_hints(state.navigation), width - right.cell_len - 1)
        return spread(left, right, width, keep_right=True)


def _position(sheet: Sheet | None, row: int) -> str:
    if sheet is None:
        return ""
    position = f"row {row + 1:,} of {len(sheet):,}" if len(sheet) else "no rows"
    if len(sheet) != len(sheet.whole):
        position += f" ({len(sheet.whole):,} in all)"
    return position


def _progress(monitor: Monitor) -> str:
    if not monitor.total:
        return "Working…"
    done = min(monitor.done, monitor.total)
    filled = _PROGRESS_CELLS * done // monitor.total
    bar = ("█" * filled).ljust(_PROGRESS_CELLS, "░")
    return f"{monitor.label} {bar} {byte_size(done)} of {byte_size(monitor.total)}"


def _hints(navigation: Navigation) -> list[tuple[str, str]]:
    """Keys and what they do, the most useful first."""
    hints = []
    if navigation.can_go_back:
        hints.append(("Esc", "back"))
    if navigation.here.subject.view.drill:
        hints.append(("⏎", "drill"))
    return [
        *hints,
        ("]", "sort"),
        ("/", "filter"),
        ("e", "csv"),
        ("E", "json"),
        ("v", "view"),
        ("n", "chart"),
        ("i", "details"),
        ("b", "baseline"),
        ("q", "back" if navigation.can_go_back else "quit"),
        ("?", "help"),
    ]


def _hint_line(hints: Sequence[tuple[str, str]], width: int) -> Text:
    """As many hints as fit, and always the last, which leads to all the others."""
    texts = [Text.assemble(" ", (key, "bold"), f" {action} ") for key, action in hints]
    while len(texts) > 1 and sum(map(len, texts)) > width:
        del texts[-2]
    return Text().join(texts)
