"""The contents of the help page."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from parsers.core.model.columns import Column
from parsers.core.model.views import View
from tui.explorer.screens.details import section
from tui.explorer.screens.keys import described_keys
from tui.explorer.screens.prompts import FILTER_HELP

_MOUSE = "A click picks a tab, a view or a row, or sorts by a heading. A double click opens a row. Shift selects text."


def help_page(view: View, columns: Sequence[Column]) -> RenderableType:
    entries = []
    for option in view.options:
        if option.dial:
            entries.append((f"{option.dial.down} {option.dial.up}", f"{option.name} down, up"))
    entries += [(column.name, column.help) for column in columns]
    return Group(
        *(section(title, keys) for title, keys in described_keys().items()),
        section("Mouse", [], _MOUSE),
        section("Filters", [], FILTER_HELP),
        section(f"This view: {view.label}", entries, view.help),
    )
