"""The explorer's keys. Help, the palette and the manual are all drawn from these."""

from collections.abc import Sequence

from textual.binding import Binding, BindingType

from parsers.core.model.registry import all_tabs, all_views
from tui.explorer.screens.dialogs import PickerEntry
from tui.explorer.widgets.chart import ChartPane
from tui.explorer.widgets.table import SheetTable

_TABS: list[BindingType] = [Binding(str(tab.digit), f"tab('{tab.kind}')") for tab in all_tabs()]
_TAB_DIGITS = f"{all_tabs()[0].digit}–{all_tabs()[-1].digit}"

_SCREEN_KEYS: dict[str, list[BindingType]] = {
    "Get around": [
        Binding("tab", "next_tab(1)", "next tab; the digits go straight to one", key_display=f"Tab {_TAB_DIGITS}"),
        Binding("shift+tab", "next_tab(-1)"),
        Binding("v", "next_view(1)", "next view"),
        Binding("V", "next_view(-1)", "previous view"),
        Binding("enter", "drill", "drill down, at last to the log's lines", key_display="Enter"),
        Binding("exclamation_mark", "top_finding", "open the evidence of the finding above the table", key_display="!"),
        Binding("escape", "back", "back; at the top, clear the filter", key_display="Esc"),
        Binding("q", "back(True)", "back; at the top, quit"),
        Binding("question_mark", "help", "help", key_display="?"),
        Binding("ctrl+p,colon", "palette", "find any view or action", key_display="Ctrl+P :"),
    ],
    "Rows and columns": [
        Binding("left_square_bracket", "sort(False)", "sort up by the cursor's column", key_display="["),
        Binding("right_square_bracket", "sort(True)", "sort down by the cursor's column", key_display="]"),
        Binding("s", "sort(None)", "flip the sort"),
        Binding("slash", "filter", "filter", key_display="/"),
        Binding("i", "details", "details of the row and column"),
        Binding("c", "columns", "choose columns"),
        Binding("O", "settings", "settings of this kind: percentiles, steps, block shape, GPU"),
    ],
    "Export": [
        Binding("e", "export('csv')", "export CSV to a new file"),
        Binding("E", "export('json')", "export JSON to a new file"),
        Binding("x", "export_dialog", "export dialog: file, format, rows"),
        Binding("y", "copy_row", "copy the row"),
        Binding("Y", "copy_command", "copy the command that gives these rows"),
    ],
    "Inputs": [
        Binding("o", "open", "open another path"),
        Binding("r", "reload", "reload"),
        Binding("f", "follow", "follow growing files, on or off"),
        Binding("b", "baseline", "compare the other runs with the cursor's as baseline"),
    ],
    "Chart": [Binding("p", "chart_size", "chart size: full, hidden, usual"), *ChartPane.KEYS],
}

BINDINGS = _TABS + [binding for group in _SCREEN_KEYS.values() for binding in group]
GROUPS = _SCREEN_KEYS | {"Move": SheetTable.BINDINGS}


def keys_of(bindings: Sequence[BindingType]) -> list[tuple[str, str]]:
    """Each key as the user reads it, with what it does."""
    return [(_key_label(binding), binding.description) for binding in _described(bindings)]


def palette_entries() -> dict[str, PickerEntry]:
    """Every view and every described key of the screen, by the action that it runs."""
    entries = {f"view('{name}')": PickerEntry(name, view.help) for name, view in all_views().items()}
    for binding in _described(BINDINGS):
        entries[binding.action] = PickerEntry(binding.description, _key_label(binding))
    return entries


def _described(bindings: Sequence[BindingType]) -> list[Binding]:
    return [binding for binding in bindings if isinstance(binding, Binding) and binding.description]


def _key_label(binding: Binding) -> str:
    return binding.key_display or binding.key
