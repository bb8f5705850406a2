"""The timeline's own screen and keys."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from parsers.core.model.findings import Rows
from tui.explorer.screens.details import section
from tui.explorer.screens.dialogs import Page
from tui.explorer.state.timeline import TimelineCursor
from tui.explorer.themes import Look
from tui.explorer.widgets.timeline import TimelinePane

_ALL_EVENTS = 1 << 62
_LANES_IN_A_PAGE = 10


class _Move(NamedTuple):
    keys: str
    shown_as: str
    description: str
    run: Callable[[TimelineCursor], TimelineCursor]


_MOVES = (
    _Move("left,h,comma", "← h ,", "previous event of the lane", lambda cursor: cursor.stepped(-1)),
    _Move("right,l,full_stop", "→ l .", "next event", lambda cursor: cursor.stepped(1)),
    _Move("home,g", "Home g", "first event", lambda cursor: cursor.stepped(-_ALL_EVENTS)),
    _Move("end,G", "End G", "last event", lambda cursor: cursor.stepped(_ALL_EVENTS)),
    _Move("up,k", "↑ k", "the lane above, at the same time", lambda cursor: cursor.in_next_lane(-1)),
    _Move("down,j", "↓ j", "the lane below", lambda cursor: cursor.in_next_lane(1)),
    _Move("pageup,ctrl+u", "PgUp", "ten lanes up", lambda cursor: cursor.in_next_lane(-1, _LANES_IN_A_PAGE)),
    _Move("pagedown,ctrl+d", "PgDn", "ten lanes down", lambda cursor: cursor.in_next_lane(1, _LANES_IN_A_PAGE)),
    _Move("z,plus,equals_sign", "z +", "zoom in, about the cursor", lambda cursor: cursor.zoomed(1)),
    _Move("Z,minus", "Z -", "zoom out", lambda cursor: cursor.zoomed(-1)),
    _Move("less_than_sign,shift+left", "<", "pan left", lambda cursor: cursor.panned(-1)),
    _Move("greater_than_sign,shift+right", ">", "pan right", lambda cursor: cursor.panned(1)),
    _Move("f", "f", "fit the view to the event", TimelineCursor.fitted),
    _Move("a", "a", "show all of the trace", TimelineCursor.showing_all),
)
DESCRIBED_KEYS = [
    *((move.shown_as, move.description) for move in _MOVES),
    ("Enter", "open the event's row; Esc comes back"),
    ("Esc q t", "back to the table"),
]


class RowOfEvent(NamedTuple):
    rows: Rows
    cursor: TimelineCursor  # to come back to


class TimelineScreen(ModalScreen[RowOfEvent | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(move.keys, f"move({number})") for number, move in enumerate(_MOVES)),
        Binding("enter", "open_row"),
        Binding("escape,q,t", "dismiss"),
        Binding("question_mark,f1", "help"),
        Binding("ctrl+z", "app.suspend_process"),
    ]

    def __init__(self, cursor: TimelineCursor, look: Look, in_colour: bool) -> None:
        super().__init__()
        self.cursor = cursor
        self._pane = TimelinePane(look, in_colour)

    def compose(self) -> ComposeResult:
        yield self._pane

    def on_resize(self) -> None:
        self.call_after_refresh(lambda: self._pane.draw(self.cursor))

    def on_click(self, event: events.Click) -> None:
        self._go(self._pane.clicked(self.cursor, event.x, event.y))
        if event.chain > 1:
            self.action_open_row()

    def on_mouse_scroll_up(self) -> None:
        self._go(self.cursor.zoomed(1))

    def on_mouse_scroll_down(self) -> None:
        self._go(self.cursor.zoomed(-1))

    def action_move(self, number: int) -> None:
        moved = _MOVES[number].run(self.cursor)
        self._go(moved, "It goes no further." if moved == self.cursor else "")

    def action_open_row(self) -> None:
        events = self.cursor.lane.events
        if rows := events and events.rows(self.cursor.position):
            self.dismiss(RowOfEvent(rows, self.cursor))
        else:
            self._go(self.cursor, "No table has a row for this event.")

    def action_help(self) -> None:
        self.app.push_screen(Page("Help", section("In a timeline", DESCRIBED_KEYS)))

    def _go(self, cursor: TimelineCursor, notice: str = "") -> None:
        self.cursor = cursor
        self._pane.draw(cursor, notice)
