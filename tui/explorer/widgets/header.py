"""The lines above the table: the tabs, the views, the top finding, and the settings with the filter."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

from parsers.core.model.registry import all_tabs, kind_named, tab_named
from parsers.core.model.tabs import Tab
from parsers.core.model.terms import format_terms
from parsers.core.model.views import Row
from tui.explorer.state.explorer import ExplorerState
from tui.explorer.state.navigation import Place
from tui.explorer.state.subjects import Comparison
from tui.explorer.widgets.lines import TextLines, spread
from tui.text.escaping import one_line

_SEVERITY_MARKS = {"error": ("!!", "bold red"), "warning": ("!", "bold magenta"), "info": ("i", "bold")}
_MOST_EARLIER_PLACES = 3  # named in the trail, before the current one


@dataclass(frozen=True)
class _TabFormat:
    alarms: str  # the format of the count of errors and warnings
    padding: str = ""
    most_letters: int | None = None


# From the widest to the narrowest. The first that fits is used.
_TAB_FORMATS = (
    _TabFormat(" {}!", padding=" "),
    _TabFormat(" {}!"),
    _TabFormat("!{}"),
    _TabFormat("!{}", most_letters=5),
)
_VIEW_SEPARATORS = (" │ ", "│")


class HeaderBars(TextLines):
    def __init__(self, state: ExplorerState) -> None:
        super().__init__("header")
        self._state = state

    def draw(self, width: int) -> None:
        place = self._state.navigation.here
        workspace = self._state.session.workspace
        alarms = _alarms_by_tab(self._state.findings.found)
        lines = [
            _tab_bar(place.subject.kind, workspace.filled_tabs, alarms, width),
            spread(self._views(width), self._inputs(), width),
        ]
        if banner := self._banner(width):
            lines.append(banner)
        if settings := _settings_line(place, workspace.options, width):
            lines.append(settings)
        self.set_lines_and_height(*lines)

    def _views(self, width: int) -> Text:
        """The tab's views or, below one of them, the way that led here."""
        navigation = self._state.navigation
        if navigation.can_go_back:
            return _trail_bar([place.subject.label for place in navigation.trail])
        subject = navigation.here.subject
        labels = [view.label for view in kind_named(subject.kind).views]
        return _view_bar(labels, subject.label, width)

    def _inputs(self) -> Text:
        """What the tab's rows come from, and how many of its files are damaged or were not read."""
        session, shown = self._state.session, self._state.rows.shown
        results = session.workspace.results_of(self._state.navigation.here.subject.kind)
        damaged = sum(result.damaged for result in results)
        tab = tab_named(self._state.navigation.here.subject.kind)
        unread = sum(
            not result.damaged and (tab.covers(result.kind) or not result.kind) for result in session.workspace.unread
        )
        counts = {"partial": damaged, "unread": unread}
        warning = "".join(f"{count:,} {word}  " for word, count in counts.items() if count)
        summary = shown.summary if shown else ""
        description = " · ".join(filter(None, (session.startup.label, summary)))
        return Text.assemble((warning, "bold magenta"), (one_line(description), "dim"), " ")

    def _banner(self, width: int) -> Text | None:
        """A caution about the rows, or else the worst finding of the tab's own kind."""
        shown = self._state.rows.shown
        if shown and shown.caution:
            return _finding_line("warning", shown.caution, more=0, width=width)
        kind = self._state.navigation.here.subject.kind
        own = [finding for finding in self._state.findings.found if finding["kind"] == kind]
        if not own:
            return None
        return _finding_line(own[0]["severity"], own[0]["message"], more=len(own) - 1, width=width)


def _alarms_by_tab(findings: Sequence[Row]) -> dict[Tab, int]:
    """How many errors and warnings each tab speaks for."""
    by_kind = Counter(finding["kind"] for finding in findings if finding["severity"] != "info")
    return {tab: sum(count for kind, count in by_kind.items() if tab.covers(kind)) for tab in all_tabs()}


def _tab_bar(current: str, filled: Collection[str], alarms: Mapping[Tab, int], width: int) -> Text:
    for format in _TAB_FORMATS:
        line = Text().join(_tab(tab, format, alarms[tab], current, filled) for tab in all_tabs())
        if line.cell_len <= width:
            break
    return line


def _tab(tab: Tab, format: _TabFormat, alarms: int, current: str, filled: Collection[str]) -> Text:
    if tab.kind == current:
        style, alarm_style = "reverse bold", ""
    elif tab.kind in filled:
        style, alarm_style = "", "bold red"
    else:
        style, alarm_style = "dim", "bold red"
    label = f" {tab.digit} {tab.label[: format.most_letters]}"
    count = format.alarms.format(alarms) if alarms else ""
    return Text.assemble(label, (count, alarm_style), format.padding, style=style)


def _view_bar(labels: Sequence[str], current: str, width: int) -> Text:
    views = [Text(one_line(label), "bold underline" if label == current else "") for label in labels]
    for separator in _VIEW_SEPARATORS:
        line = Text(" ") + Text.assemble((separator, "dim")).join(views)
        if line.cell_len <= width:
            break
    return line


def _trail_bar(labels: Sequence[str]) -> Text:
    *earlier, current = map(one_line, labels)
    way_here = "".join(f"{label} › " for label in earlier[-_MOST_EARLIER_PLACES:])
    return Text.assemble(" ", way_here, (current, "bold underline"))


def _finding_line(severity: str, message: str, more: int, width: int) -> Text:
    left = Text.assemble(" ", _SEVERITY_MARKS[severity], " ", one_line(message))
    right = Text(f"+{more} " if more else "", "dim")
    return spread(left, right, width, keep_right=True)


def _settings_line(place: Place, option_values: Mapping[str, str], width: int) -> Text:
    """The baseline, the view's options and the filter. It is empty if there are none."""
    line = Text()
    if isinstance(place.subject, Comparison):
        baseline = place.subject.baseline.rpartition("/")[2]
        line += Text.assemble((" baseline ", "dim"), one_line(baseline), " ")
    options = place.subject.view.options
    for option in options:
        keys = f" {option.dial.down} {option.dial.up}" if option.dial else ""
        value = one_line(option_values.get(option.name, option.default)) or "unset"
        line += Text.assemble(f" {option.name} ", (value, "bold"), (keys, "dim"), " ")
    if options:
        line.append(" O sets ", "dim")
    if place.query.where:
        # The run comes last: its long path would push out what the user needs to see.
        terms = sorted(place.query.where, key=lambda term: term.column == "run")
        line += Text.assemble((" / ", "bold"), one_line(format_terms(terms)))
    line.truncate(width, overflow="ellipsis")
    return line
