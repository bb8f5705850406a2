"""The table with what surrounds it: the views above it, its settings and filter, and its border."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from parsers.core.model.registry import kind_named, tab_named
from parsers.core.model.terms import Term, format_terms
from tui.explorer.state.explorer import ExplorerState
from tui.explorer.state.navigation import Place
from tui.explorer.themes import Look
from tui.explorer.widgets.lines import TextLines, on_click, spread
from tui.explorer.widgets.table import SheetTable
from tui.text.escaping import one_line
from tui.text.frames import SIDE, rule
from tui.text.styles import ACCENT, FAINT, WARNING

_MOST_EARLIER_PLACES = 3  # named in the trail, before the current one
_CURRENT = f"bold underline {ACCENT}"
_RULE_ENDS = len("╭─  ─  ─╮")


class TablePane(Vertical):
    def __init__(self, state: ExplorerState, look: Look) -> None:
        super().__init__()
        self.table = SheetTable(look)
        self._state = state
        self._top = TextLines("table-top")
        self._bottom = TextLines("table-bottom")

    def compose(self) -> ComposeResult:
        yield self._top
        yield self.table
        yield self._bottom

    @property
    def lines_around_rows(self) -> int:
        return len(self._top.lines) + 1 + self.table.has_frame

    def draw(self, width: int, has_frame: bool) -> None:
        self.table.has_frame = self._bottom.display = has_frame
        sheet = self._state.rows.sheet
        views = self._views(width - _RULE_ENDS)
        constants = Text(" · ".join(filter(None, sheet.constants.values() if sheet else ())), FAINT)
        settings = _settings(self._state.navigation.here, self._state.session.workspace.options)
        unread = self._unread()
        both = Text("  ").join(filter(None, (constants, unread)))
        fits_in_title = not constants or views.cell_len + both.cell_len + _RULE_ENDS <= width
        lines = [rule(views, both if fits_in_title else unread, width, "╭╮" if has_frame else "")]
        if settings or not fits_in_title:
            side = (SIDE if has_frame else "", FAINT)
            right = Text() if fits_in_title else constants + Text(" ")
            lines.append(Text.assemble(side, spread(settings, right, width - 2 * has_frame), side))
        self._top.set_lines_and_height(*lines)
        self._bottom.set_lines(rule(Text(), Text(), width, "╰╯"))

    def _unread(self) -> Text:
        """How many of the tab's files are damaged, or were not read."""
        session = self._state.session
        tab = tab_named(self._state.navigation.here.subject.kind)
        damaged = sum(result.damaged for result in session.workspace.results_of(tab.kind))
        unread = sum(
            not result.damaged and (tab.covers(result.kind) or not result.kind) for result in session.workspace.unread
        )
        counts = {"partial": damaged, "unread": unread}
        return Text.assemble((" · ".join(f"{count:,} {word}" for word, count in counts.items() if count), WARNING))

    def _views(self, width: int) -> Text:
        """The tab's views or, below one of them, the way that led here."""
        navigation = self._state.navigation
        if navigation.can_go_back:
            return _trail([place.subject.label for place in navigation.trail], width)
        subject = navigation.here.subject
        labels = {view.name: view.label for view in kind_named(subject.kind).views}
        views = [
            Text.assemble((labels[name], _CURRENT if name == subject.view.name else ""))
            for name in navigation.views_of_tab()
        ]
        for view, name in zip(views, navigation.views_of_tab(), strict=True):
            view.stylize(on_click(f"view('{subject.kind}.{name}')"))
        names = navigation.views_of_tab()
        return _around(views, names.index(subject.view.name) if subject.view.name in names else 0, width)


def _around(views: Sequence[Text], current: int, width: int) -> Text:
    """As many as fit. The furthest from the current one go first."""
    first, stop = 0, len(views)
    while True:
        more = Text("…", FAINT)
        shown = [*([more] if first else []), *views[first:stop], *([more] if stop < len(views) else [])]
        line = Text.assemble((" · ", FAINT)).join(shown)
        if line.cell_len <= width or stop - first == 1:
            return line
        if stop - current > current - first + 1 or first == current:
            stop -= 1
        else:
            first += 1


def _trail(labels: Sequence[str], width: int) -> Text:
    *earlier, current = map(one_line, labels)
    earlier = earlier[-_MOST_EARLIER_PLACES:]
    while earlier and sum(len(label) + len(" › ") for label in earlier) + len(current) > width:
        del earlier[0]
    return Text.assemble(("".join(f"{label} › " for label in earlier), FAINT), (current, f"bold {ACCENT}"))


def _settings(place: Place, option_values: Mapping[str, str]) -> Text:
    """The view's options and the filter. It is empty if there are none."""
    line = Text()
    if place.query.where:
        terms = (_without_folders(term) for term in place.query.where)
        line += Text.assemble((" / ", f"bold {ACCENT}"), one_line(format_terms(terms)), " ")
    for option in place.subject.view.options:
        keys = f" {option.dial.down} {option.dial.up}" if option.dial else ""
        value = one_line(option_values.get(option.name, option.default)) or "unset"
        line += Text.assemble((f" {option.name.replace('_', ' ')} ", FAINT), value, (keys, ACCENT), " ")
    return line


def _without_folders(term: Term) -> Term:
    if term.column not in ("run", "file", "path", "job") or "/" not in term.value.strip("/"):
        return term
    return replace(term, value=term.value.rpartition("/")[2])
