"""The lines below the table: a notice, and the status line with key hints or progress."""

from collections.abc import Sequence

from rich.text import Text

from parsers.core.model.registry import tab_named
from parsers.core.monitor import Monitor
from parsers.core.words import byte_size
from tui.explorer.state.explorer import ExplorerState
from tui.explorer.state.log import LogLines
from tui.explorer.state.sheet import Sheet
from tui.explorer.themes import Look
from tui.explorer.widgets.lines import TextLines, spread
from tui.text.fitting import wrapped
from tui.text.styles import ACCENT, GOOD

_MOST_NOTICE_LINES = 6
_SLOW_SECONDS = 0.2  # work that ends sooner shows no progress
_PROGRESS_CELLS = 10


class FooterBars(TextLines):
    def __init__(self, state: ExplorerState, look: Look) -> None:
        super().__init__("footer")
        self._look = look
        self.notice = Text()
        self._state = state

    def draw(self, width: int) -> None:
        notice = [Text(line.plain, self.notice.style) for line in wrapped(self.notice.plain, max(3, width))]
        self.set_lines_and_height(*notice[:_MOST_NOTICE_LINES], self._status_line(width))

    def _status_line(self, width: int) -> Text:
        state = self._state
        following = "following  " if state.session.following else ""
        position = _position(state.rows.sheet, state.navigation.here.row)
        marks = state.navigation.here.marks
        marked = f"{len(marks):,} marked  " if marks else ""
        right = Text.assemble((following, f"bold {GOOD}"), (marked, ACCENT), position, " ")
        monitor = state.progress
        if monitor and (state.session.reading or monitor.seconds > _SLOW_SECONDS):
            left = Text(f" {_progress(monitor)}")
        else:
            left = hint_line(_hints(state), width - right.cell_len - 1)
        line = spread(left, right, width, keep_right=True)
        line.stylize_before(self._look.bar)
        return line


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


def _hints(state: ExplorerState) -> list[tuple[str, str]]:
    """Keys and what they do, the most useful first."""
    subject, can_go_back = state.navigation.here.subject, state.navigation.can_go_back
    hints = [("Esc", "back")] if can_go_back else []
    if isinstance(subject, LogLines):
        return [*hints, ("/", "search"), ("n", "next"), ("&", "filter"), ("w", "wrap"), ("e", "csv"), ("?", "help")]
    if not tab_named(subject.kind).has_runs:
        hints += [("⏎", "evidence"), ("J", "jobs"), ("v", "view"), ("R", "report"), ("/", "filter"), ("F", "group")]
    else:
        hints += [("⏎", "details"), ("v", "view"), ("]", "sort"), ("/", "filter"), ("e", "csv")]
        if state.kind.timeline:
            hints.insert(-3, ("t", "timeline"))
        if state.kind.grid:
            hints.append(("d", "grid"))
        hints += [
            ("F", "group"),
            ("n", "chart"),
            ("b", "compare"),
            ("m", "mark"),
            ("z", "zoom"),
            (".", "values"),
            ("R", "report"),
        ]
    if not can_go_back:
        hints.append(("q", "quit"))
    return [*hints, ("?", "help")]


def hint_line(hints: Sequence[tuple[str, str]], width: int) -> Text:
    """As many hints as fit, and always the last, which leads to all the others."""
    texts = [Text.assemble(" ", (key, f"bold {ACCENT}"), f" {action} ") for key, action in hints]
    while len(texts) > 1 and sum(map(len, texts)) > width:
        del texts[-2]
    return Text().join(texts)
