"""The lines around the table: tabs, views, the top finding, the filter and the status."""

from collections import Counter
from dataclasses import dataclass

from rich.text import Text

from parsers.core.model.registry import kind_named
from parsers.core.model.terms import format_terms
from parsers.core.model.views import Row
from parsers.core.tables.workspace import Workspace
from parsers.core.words import counted
from tui.explorer.state.navigation import Navigation
from tui.explorer.state.session import Session
from tui.explorer.state.sheet import Sheet
from tui.explorer.state.subjects import Comparison
from tui.explorer.widgets import bars
from tui.text.escaping import one_line


@dataclass(frozen=True)
class Chrome:
    session: Session
    navigation: Navigation
    findings: list[Row]
    width: int

    def header(self, summary: str, caution: str) -> list[Text]:
        kind = self.navigation.here.subject.kind
        alarms = Counter(finding["kind"] for finding in self.findings if finding["severity"] != "info")
        alarms["overview"] = alarms.total()
        tabs = bars.tab_bar(kind, ("overview", *self.session.workspace.kinds), alarms, self.width)
        lines = [
            tabs,
            bars.spread(self._views(), self._inputs(summary), self.width),
        ]
        own = [finding for finding in self.findings if finding["kind"] == kind]
        if caution:
            lines.append(bars.finding_line({"severity": "warning", "message": caution}, 0, self.width))
        elif own:
            lines.append(bars.finding_line(own[0], len(own) - 1, self.width))
        if settings := self._settings():
            lines.append(settings)
        return lines

    def status(self, sheet: Sheet | None, work: str) -> Text:
        place, drilled = self.navigation.here, len(self.navigation.trail) > 1
        position = ""
        if sheet is not None:
            of_all = f" ({len(sheet.whole):,} in all)" if len(sheet) != len(sheet.whole) else ""
            position = (f"row {place.row + 1:,} of {len(sheet):,}" if len(sheet) else "no rows") + of_all
        right = Text.assemble(("following  " if self.session.following else "", "bold green"), position, " ")
        keys = [("Esc", "back")] * drilled + [("⏎", "drill")] * bool(place.subject.view.drill)
        keys += [("]", "sort"), ("/", "filter"), ("e", "csv"), ("E", "json"), ("v", "view"), ("n", "chart")]
        keys += [("i", "details"), ("b", "baseline"), ("q", "back" if drilled else "quit"), ("?", "help")]
        left = Text(f" {work}") if work else bars.hints(keys, self.width - right.cell_len - 1)
        return bars.spread(left, right, self.width, keep_right=True)

    def _views(self) -> Text:
        trail = self.navigation.trail
        if len(trail) > 1:
            subjects = [place.subject for place in trail]
            return bars.trail_bar(["Compared" if isinstance(s, Comparison) else s.view.label for s in subjects])
        subject = trail[0].subject
        return bars.view_bar([view.label for view in kind_named(subject.kind).views], subject.view.label, self.width)

    def _inputs(self, summary: str) -> Text:
        kind = self.navigation.here.subject.kind
        results = [result for result in self.session.workspace.results if kind in ("overview", result.kind)]
        summary = " · ".join(filter(None, (self.session.startup.label, summary)))
        partial = sum(result.status in ("partial", "failed") for result in results)
        return Text.assemble(
            (f"{partial} partial  " if partial else "", "bold magenta"), (one_line(summary), "dim"), " "
        )

    def _settings(self) -> Text:
        place, chosen = self.navigation.here, self.session.workspace.options
        line = Text()
        if isinstance(place.subject, Comparison):
            line += Text.assemble((" baseline ", "dim"), one_line(place.subject.baseline.rpartition("/")[2]), " ")
        for option in place.subject.view.options:
            keys = f" {option.dial.down} {option.dial.up}" if option.dial else ""
            value = one_line(chosen.get(option.name, option.default)) or "unset"
            line += Text.assemble(f" {option.name} ", (value, "bold"), (keys, "dim"), " ")
        line.append(" O sets " if place.subject.view.options else "", "dim")
        if place.query.where:
            # The run comes last: its long path would push out what the user needs to see.
            terms = sorted(place.query.where, key=lambda term: term.column == "run")
            line += Text.assemble((" / ", "bold"), one_line(format_terms(terms)))
        line.truncate(self.width, overflow="ellipsis")
        return line


def summary_of(workspace: Workspace, kind: str) -> str:
    """Reads records, so it belongs in the background."""
    data = workspace.data(kind)
    if kind == "overview":
        return counted(len(data.runs), "file")
    runs = list(dict.fromkeys(data.runs.values()))
    if len(runs) != 1:
        return counted(len(runs), "run") if runs else ""
    return " · ".join(filter(None, (runs[0].rpartition("/")[2].strip("."), data.kind.summary(data))))
