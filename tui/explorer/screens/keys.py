"""The explorer's keys. Help, the palette and the manual are all drawn from these."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from textual.binding import Binding, BindingType

from parsers.core.model.registry import all_tabs, all_views
from tui.explorer.commands import charts, exports, log, moving, tables, timeline
from tui.explorer.screens.dialogs import PickerEntry
from tui.explorer.screens.timeline import DESCRIBED_KEYS
from tui.explorer.widgets.table import SheetTable

if TYPE_CHECKING:
    from tui.explorer.screens.explorer import Explorer


@dataclass(frozen=True)
class Key:
    names: str  # as Textual has them, with commas between alternatives
    description: str
    run: Callable[[Explorer], object]
    shown_as: str = ""

    @property
    def label(self) -> str:
        return self.shown_as or self.names


_DIGITS = f"{all_tabs()[0].digit}–{all_tabs()[-1].digit}"
_IN_A_LOG = "In a log"

_GROUPS = {
    "Get around": [
        Key("tab", "next tab; the digits go straight to one", partial(moving.next_tab, step=1), f"Tab {_DIGITS}"),
        Key("shift+tab", "previous tab", partial(moving.next_tab, step=-1), "Shift+Tab"),
        Key("v", "next view", partial(moving.next_view, step=1)),
        Key("V", "previous view", partial(moving.next_view, step=-1)),
        Key("enter", "open the details, the evidence or the log", moving.open_row, "Enter"),
        Key("exclamation_mark", "open the evidence of the finding above the table", moving.open_evidence, "!"),
        Key("t", "open the timeline at the row's place in time", timeline.open_timeline),
        Key("J", "choose the jobs that every tab shows", moving.choose_jobs),
        Key("escape", "back; at the top, clear the filter and then the choice of jobs", moving.back, "Esc"),
        Key("q", "back; at the top, quit", partial(moving.back, or_quit=True)),
        Key("question_mark,f1", "help", lambda screen: screen.show_help(), "? F1"),
        Key("ctrl+p,colon", "find any view or action", lambda screen: screen.show_palette(), "Ctrl+P :"),
        Key("ctrl+z", "suspend; fg comes back", lambda screen: screen.app.action_suspend_process(), "Ctrl+Z"),
    ],
    "Rows and columns": [
        Key("left_square_bracket", "sort up by the cursor's column", partial(tables.sort, descending=False), "["),
        Key("right_square_bracket", "sort down by the cursor's column", partial(tables.sort, descending=True), "]"),
        Key("s", "flip the sort", partial(tables.sort, descending=None)),
        Key("slash,ampersand", "filter", tables.filter_rows, "/"),
        Key("F", "group by the cursor's column", tables.group),
        Key("m", "mark the row, to overlay its chart or export it", tables.mark),
        Key("M", "clear the marks", tables.clear_marks),
        Key("b", "compare the other runs with the cursor's", tables.compare_with_row),
        Key("i", "details of the row and column", tables.show_details),
        Key("c", "choose columns", tables.choose_columns),
        Key("H", "hide the column", tables.hide_column),
        Key("underscore", "widen the column to fit", tables.widen_column, "_"),
        Key("O", "settings of this kind: percentiles, steps, block shape, GPU", tables.settings),
    ],
    "Chart": [
        Key("p", "chart size: full, hidden, usual", charts.next_size),
        Key("n", "next chart", partial(charts.next_chart, step=1)),
        Key("N", "previous chart", partial(charts.next_chart, step=-1)),
        Key("d", "a grid of the main training curves", charts.grid),
        Key("L", "log scale: counts, values, both", charts.log_scale),
        Key("plus,equals_sign", "more bins or smoothing; zoom the timeline in", partial(charts.level, step=1), "+"),
        Key("minus", "fewer bins, less smoothing; zoom the timeline out", partial(charts.level, step=-1), "-"),
        Key("z", "zoom in, around the chart's cursor", partial(charts.zoom, step=1)),
        Key("Z", "zoom out", partial(charts.zoom, step=-1)),
        Key("less_than_sign", "pan left", partial(charts.pan, step=-1), "<"),
        Key("greater_than_sign", "pan right", partial(charts.pan, step=1), ">"),
        Key("comma", "move the chart's cursor left, and read its values", partial(charts.move_cursor, step=-1), ","),
        Key("full_stop", "move the chart's cursor right", partial(charts.move_cursor, step=1), "."),
    ],
    "Export": [
        Key("e", "export CSV to a new file", partial(exports.export, format_name="csv")),
        Key("E", "export JSON to a new file", partial(exports.export, format_name="json")),
        Key("x", "export dialog: file, format, rows", exports.export_dialog),
        Key("y", "copy the row", exports.copy_row),
        Key("Y", "copy the command that gives these rows", exports.copy_command),
        Key("P", "pin this table and chart for the report, with a note", exports.pin),
        Key("R", "write the report", exports.report),
    ],
    "Inputs": [
        Key("o", "open another path", lambda screen: screen.ask_for_path()),
        Key("r", "reload", lambda screen: screen.state.session.retry_and_reload()),
        Key("f", "follow growing files, on or off", lambda screen: screen.state.session.toggle_following()),
    ],
    _IN_A_LOG: [
        Key("slash", "search", log.search, "/"),
        Key("n", "next match", partial(log.search_again, step=1)),
        Key("N", "previous match", partial(log.search_again, step=-1)),
        Key("ampersand", "show only the lines with some words", tables.filter_rows, "&"),
        Key("w", "wrap long lines, on or off", log.wrap),
    ],
}

_BY_NAME = {
    in_a_log: {
        name: key
        for group, keys in _GROUPS.items()
        if in_a_log or group != _IN_A_LOG
        for key in keys
        for name in key.names.split(",")
    }
    for in_a_log in (False, True)
}

BINDINGS: list[BindingType] = [
    *(Binding(str(tab.digit), f"tab('{tab.kind}')") for tab in all_tabs()),
    *(Binding(name, f"press('{name}')") for name in _BY_NAME[True]),
]


def key_named(name: str, in_a_log: bool) -> Key | None:
    return _BY_NAME[in_a_log].get(name)


def described_keys() -> dict[str, list[tuple[str, str]]]:
    """For each group, each key as the user reads it, with what it does."""
    moves = [
        (each.key_display or each.key, each.description) for each in SheetTable.BINDINGS if isinstance(each, Binding)
    ]
    groups = {group: [(key.label, key.description) for key in keys] for group, keys in _GROUPS.items()}
    return groups | {"In a timeline": DESCRIBED_KEYS, "Move": moves}


def palette_entries() -> dict[str, PickerEntry]:
    """Every view and every key of the screen, by the action that it runs."""
    entries = {f"view('{name}')": PickerEntry(name, view.help) for name, view in all_views().items()}
    for key in dict.fromkeys(_BY_NAME[False].values()):
        entries[f"press('{key.names.partition(',')[0]}')"] = PickerEntry(key.description, key.label)
    return entries
