"""Reading a log, with the keys of less."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from parsers.core.words import counted
from tui.explorer.screens.dialogs import Prompt
from tui.explorer.state.log import next_match, search_pattern

if TYPE_CHECKING:
    from tui.explorer.screens.explorer import Explorer


def search(screen: Explorer) -> None:
    def accept(text: str) -> None:
        screen.place.search = search_pattern(text) if text else None
        screen.table.draw()
        if text:
            _go_to_match(screen, screen.place.row, step=1)

    hint = "A word or a regular expression. Case matters only with a capital. n and N go on."
    screen.app.push_screen(Prompt("Search", "", hint, accept, lambda text: [], screen.history["search"]))


def search_again(screen: Explorer, step: int) -> None:
    if screen.place.search:
        _go_to_match(screen, screen.place.row + step, step)
    else:
        screen.tell("/ searches this log.")


def wrap(screen: Explorer) -> None:
    screen.place.wraps = not screen.place.wraps
    screen.place.shift = 0
    screen.table.draw()


def _go_to_match(screen: Explorer, start: int, step: int) -> None:
    place, sheet = screen.place, screen.table.sheet
    if sheet is None or place.search is None:
        return

    def show(match: tuple[int, int, int] | None) -> None:
        if match is None:
            screen.tell(f"No match in these {counted(len(sheet), 'line')}.")
        elif screen.table.sheet is sheet:
            place.row, number, count = match
            place.top = None
            screen.table.draw()
            screen.tell(f"Match {number:,} of {count:,}")

    screen.state.search_task.run(partial(next_match, sheet.table, place.search, start, step), show, screen.tell_error)
