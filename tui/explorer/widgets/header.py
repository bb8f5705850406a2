"""The lines at the top: the tabs, the finding about the cursor's run, and what the rows come to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text

from parsers.core.model.registry import all_tabs, tab_named
from parsers.core.model.tabs import Tab
from parsers.core.model.views import Row
from parsers.core.words import counted
from tui.charts.breakdown import breakdown_line
from tui.explorer.state.explorer import ExplorerState
from tui.explorer.themes import Look
from tui.explorer.widgets.lines import TextLines, on_click, spread
from tui.text.escaping import one_line
from tui.text.fitting import wrapped
from tui.text.styles import ACCENT, FAINT, SIGNS

_LINES_OF_SCREEN_PER_LEADING_LINE = 4
_LEAST_HEIGHT_FOR_A_BREAKDOWN = 12


@dataclass(frozen=True)
class _TabFormat:
    logo: str = ""
    padding: str = " "
    gap: str = " "  # before a count
    most_letters: int | None = None


# From the widest to the narrowest. The first that fits is used.
_TAB_FORMATS = (
    _TabFormat(logo=" gpulens "),
    _TabFormat(),
    _TabFormat(padding=""),
    _TabFormat(padding="", gap=""),
    _TabFormat(padding="", gap="", most_letters=5),
    _TabFormat(padding="", gap="", most_letters=0),
)


class HeaderBars(TextLines):
    def __init__(self, state: ExplorerState, look: Look) -> None:
        super().__init__("header")
        self._state = state
        self._look = look

    def draw(self, width: int, height: int) -> None:
        scope = self._scope()
        bar = spread(self._tabs(width - min(width // 4, scope.cell_len)), scope + self._description(), width)
        bar.stylize_before(self._look.bar)
        leading = self._leading_lines(width) or self._banner(width)
        leading = _first_lines(leading, height // _LINES_OF_SCREEN_PER_LEADING_LINE, width)
        shown = self._state.rows.shown
        has_answers = bool(shown and shown.answers)  # whose figures are scaled, unlike the breakdown's
        breakdown = self._state.breakdown_at_cursor
        if breakdown and height >= _LEAST_HEIGHT_FOR_A_BREAKDOWN and not has_answers:
            leading.append(breakdown_line(breakdown, width))
        self.set_lines_and_height(bar, *leading)

    def _tabs(self, room: int) -> Text:
        """Those that have something to show."""
        current = self._state.navigation.here.subject.kind
        filled = self._state.session.workspace.filled_tabs
        tabs = [tab for tab in all_tabs() if tab.kind in filled or tab.kind == current]
        for format in _TAB_FORMATS:
            line = Text.assemble((format.logo, f"bold {ACCENT}"), *(self._tab(tab, format, current) for tab in tabs))
            if line.cell_len <= room:
                break
        return line

    def _tab(self, tab: Tab, format: _TabFormat, current: str) -> Text:
        is_current = tab.kind == current
        text = Text.assemble(" ", (str(tab.digit), "" if is_current else FAINT))
        text.append(f" {tab.label[: format.most_letters]}".rstrip())
        counts = Counter(cause["severity"] for cause in self._state.findings.found.of_tab(tab.kind))
        if worst := next((severity for severity in ("error", "warning") if counts[severity]), None):
            text.append(f"{format.gap}{SIGNS[worst].symbol}{counts[worst]}", "" if is_current else SIGNS[worst].style)
        text.append(" " if is_current else format.padding)
        text.stylize_before(on_click(f"tab('{tab.kind}')") + (self._look.current_tab if is_current else Style()))
        return text

    def _scope(self) -> Text:
        jobs = self._state.session.workspace.only_jobs
        if not jobs:
            return Text()
        name = jobs[0].rpartition("/")[2] if len(jobs) == 1 else counted(len(jobs), "job")
        return Text.assemble((f"only {one_line(name)}", f"bold {ACCENT}"), "  ")

    def _description(self) -> Text:
        shown = self._state.rows.shown
        words = " · ".join(filter(None, (self._state.session.startup.label, shown.summary if shown else "")))
        return Text.assemble((one_line(words), FAINT), " ")

    def _leading_lines(self, width: int) -> list[Text]:
        """The finding that led here, or else the subject's answers, and its caution. All are wrapped, not cut."""
        shown, finding = self._state.rows.shown, self._state.navigation.here.finding
        lines = _signed(finding["severity"], finding["message"], width) if finding else []
        for number, answer in enumerate(shown.answers if shown else ()):
            lines += [Text(line.plain, "" if number else "bold") for line in wrapped(answer, max(3, width))]
        if shown and shown.caution:
            lines += _signed("warning", shown.caution, width)[:2]
        return lines

    def _banner(self, width: int) -> list[Text]:
        kind = self._state.navigation.here.subject.kind
        of_tab = self._state.findings.found.of_tab(kind)
        if not of_tab or not tab_named(kind).has_runs:
            return []
        if own := self._state.findings_at_cursor:
            return [_finding_line(own, width)]
        return [spread(Text(" No finding in this run.", FAINT), _key_hint(f"{len(of_tab):,} in others"), width)]


def _first_lines(lines: list[Text], most: int, width: int) -> list[Text]:
    if len(lines) <= most or not most:
        return lines[:most]
    last = lines[most - 1].copy()
    last.truncate(max(1, width - len(" …")))
    return [*lines[: most - 1], Text.assemble(last, (" …", FAINT))]


def _signed(severity: str, message: str, width: int) -> list[Text]:
    lines = wrapped(message, max(3, width - 2))
    return [Text.assemble(" ", " " if number else SIGNS[severity], line) for number, line in enumerate(lines)]


def _key_hint(words: str) -> Text:
    return Text.assemble(("!", f"bold {ACCENT}"), (f" {words} ", FAINT))


def _finding_line(findings: Sequence[Row], width: int) -> Text:
    """The first one's whole message if that fits, and else its title."""
    first, more = findings[0], len(findings) - 1
    right = Text.assemble((f"+{more:,}  " if more else "", FAINT), _key_hint("evidence"))
    message = one_line(first["message"])
    fits = len(message) + right.cell_len + len(" ▲  ") <= width
    left = Text.assemble(" ", SIGNS[first["severity"]], " ", message if fits else one_line(first["title"]))
    return spread(left, right, width)
