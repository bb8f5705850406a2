"""Getting around: tabs, views, details, evidence and jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from parsers.core.model.findings import Target
from parsers.core.model.views import Row
from tui.explorer.commands.timeline import open_timeline, show_timeline
from tui.explorer.screens.jobs import JobChooser
from tui.explorer.state.subjects import SomeRows
from tui.explorer.widgets.split import ChartSize

if TYPE_CHECKING:
    from tui.explorer.screens.explorer import Explorer


def next_tab(screen: Explorer, step: int) -> None:
    filled = screen.state.session.workspace.filled_tabs
    screen.action_tab(screen.state.navigation.neighbouring_tab(step, filled))


def next_view(screen: Explorer, step: int) -> None:
    navigation = screen.state.navigation
    if navigation.views_of_tab() == [screen.place.subject.view.name] and not navigation.can_go_back:
        screen.tell("No other view of this tab has rows.")
    else:
        screen.action_view(navigation.neighbouring_view(step))


def open_row(screen: Explorer) -> None:
    if row := screen.row_or_complaint():
        is_a_finding = "evidence" in row and row.get("message")
        target = screen.place.subject.behind(row)
        if target is None and screen.state.kind.timeline:
            open_timeline(screen)
        else:
            _enter(screen, target, row if is_a_finding else None)


def open_evidence(screen: Explorer) -> None:
    findings = screen.state.findings_at_cursor or screen.state.findings.found.of_tab(screen.place.subject.kind)
    if findings:
        _enter(screen, findings[0]["evidence"], findings[0])
    else:
        screen.tell("There is no finding in this tab.")


def _enter(screen: Explorer, target: Target | SomeRows | None, finding: Row | None) -> None:
    if target is None:
        screen.tell("There is nothing further to open here. i shows the row in full.")
        return
    screen.state.navigation.enter(target, finding)
    screen.state.place_changed()


def back(screen: Explorer, or_quit: bool = False) -> None:
    if screen.chart_size in (ChartSize.FULL, ChartSize.GRID):
        screen.resize_chart(ChartSize.USUAL)
    elif screen.state.navigation.can_go_back:
        timeline = screen.place.from_timeline
        screen.state.navigation.back()
        screen.state.place_changed()
        if timeline:
            show_timeline(screen, timeline)
    elif or_quit:
        _quit(screen)
    elif screen.place.query.where:
        screen.filter_by(())
    elif screen.state.session.workspace.only_jobs:
        screen.state.show_only(())
    else:
        screen.tell("This is the top. q quits.")


def _quit(screen: Explorer) -> None:
    exports = screen.state.exports
    if exports.running and not exports.quit_when_done:
        exports.quit_when_done = True
        screen.tell("Quitting when the export is written. q again abandons it.")
    else:
        screen.app.exit()


def choose_jobs(screen: Explorer) -> None:
    workspace = screen.state.session.workspace
    jobs = list(dict.fromkeys(workspace.jobs.values()))
    if len(jobs) < 2:
        screen.tell("There is only one job here.")
        return

    def apply(chosen: tuple[str, ...] | None) -> None:
        if chosen is not None:
            screen.state.show_only(chosen)

    highlighted = None if workspace.only_jobs else screen.state.job_at_cursor
    screen.app.push_screen(JobChooser(jobs, highlighted), apply)
