"""The explorer's keys. Help, the palette and the manual are all drawn from these."""

from textual.binding import Binding, BindingType

from parsers.core.model.registry import all_tabs
from tui.explorer.widgets.chart import ChartPane
from tui.explorer.widgets.table import SheetTable

_TABS: list[BindingType] = [Binding(str(tab.digit), f"tab('{tab.kind}')") for tab in all_tabs()]

_OWN: dict[str, list[BindingType]] = {
    "Get around": [
        Binding("tab", "next_tab(1)", "next tab; the digits go straight to one", key_display="Tab 1–6"),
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

BINDINGS = _TABS + [binding for group in _OWN.values() for binding in group]
GROUPS = _OWN | {"Move": SheetTable.BINDINGS}
