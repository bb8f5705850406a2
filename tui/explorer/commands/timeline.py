"""From a row to its place in time, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tui.explorer.screens.timeline import RowOfEvent, TimelineScreen
from tui.explorer.state.timeline import TimelineCursor

if TYPE_CHECKING:
    from tui.explorer.screens.explorer import Explorer


def open_timeline(screen: Explorer) -> None:
    timeline_at, shown = screen.state.kind.timeline, screen.state.rows.shown
    if timeline_at is None:
        screen.tell("Only kernel traces have a timeline.")
        return
    row = screen.row_or_complaint()
    if row is None or shown is None:
        return
    data = shown.workspace.data(screen.state.kind.name)

    def work() -> TimelineCursor | None:
        figure = timeline_at(data, row)
        return TimelineCursor.opening(figure) if figure else None

    screen.state.details_task.run(work, lambda cursor: show_timeline(screen, cursor), screen.tell_error)


def show_timeline(screen: Explorer, cursor: TimelineCursor | None) -> None:
    def go_to(chosen: RowOfEvent | None) -> None:
        if chosen:
            screen.state.navigation.enter(chosen.rows)
            screen.place.from_timeline = chosen.cursor
            screen.state.place_changed()

    if cursor is None:
        screen.tell("This row has no place in time.")
    else:
        screen.app.push_screen(TimelineScreen(cursor, screen.look, screen.chart.in_colour), go_to)
