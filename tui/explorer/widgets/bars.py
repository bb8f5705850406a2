"""The one-line bars above and below the table, each fitted to the width that it has."""

from collections.abc import Collection, Mapping, Sequence

from rich.text import Text

from parsers.core.model.registry import all_tabs
from parsers.core.model.views import Row
from parsers.core.monitor import Monitor
from parsers.core.words import byte_size
from tui.text.escaping import one_line

_SEVERITY_MARKS = {"error": ("!!", "bold red"), "warning": ("!", "bold magenta"), "info": ("i", "bold")}


def tab_bar(current: str, filled: Collection[str], alarms: Mapping[str, int], width: int) -> Text:
    for letters, counter, pad in ((99, " {}!", " "), (99, " {}!", ""), (99, "!{}", ""), (5, "!{}", "")):
        tabs = []
        for tab in all_tabs():
            name = tab.kind
            count = (counter.format(alarms[name]), "" if name == current else "bold red") if alarms.get(name) else ""
            style = "reverse bold" if name == current else "" if name in filled else "dim"
            tabs.append(Text.assemble(f" {tab.digit} {tab.label[:letters]}", count, pad, style=style))
        line = Text().join(tabs)
        if line.cell_len <= width:
            break
    return line


def view_bar(labels: Sequence[str], current: str, width: int) -> Text:
    for separator in (" │ ", "│"):
        views = [Text(one_line(label), "bold underline" if label == current else "") for label in labels]
        line = Text(" ") + Text.assemble((separator, "dim")).join(views)
        if line.cell_len <= width:
            break
    return line


def trail_bar(labels: Sequence[str]) -> Text:
    earlier = "".join(f"{one_line(label)} › " for label in labels[:-1][-3:])
    return Text.assemble(" ", earlier, (one_line(labels[-1]), "bold underline"))


def finding_line(finding: Row, more: int, width: int) -> Text:
    mark, style = _SEVERITY_MARKS[finding["severity"]]
    left = Text.assemble(" ", (mark, style), " ", one_line(finding["message"]))
    return spread(left, Text(f"+{more} " if more else "", "dim"), width, keep_right=True)


def progress(monitor: Monitor | None) -> str:
    if monitor is None or not monitor.total:
        return "Working…"
    done = min(monitor.done, monitor.total)
    filled = 10 * done // monitor.total
    return f"{monitor.label} {'█' * filled}{'░' * (10 - filled)} {byte_size(done)} of {byte_size(monitor.total)}"


def hints(keys: Sequence[tuple[str, str]], room: int) -> Text:
    """As many as fit, and always the last, which is the way to all the others."""
    keys = list(keys)
    while len(keys) > 1 and sum(len(key) + len(action) + 3 for key, action in keys) > room:
        del keys[-2]
    return Text().join(Text.assemble(" ", (key, "bold"), f" {action} ") for key, action in keys)


def spread(left: Text, right: Text, width: int, keep_right: bool = False) -> Text:
    """One at each end. Where both do not fit, one of them is cut."""
    left, right = left.copy(), right.copy()
    first, second = (right, left) if keep_right else (left, right)
    first.truncate(width, overflow="ellipsis")
    room = width - first.cell_len - 1
    if room < 6:
        second.plain = ""
    second.truncate(max(room, 1), overflow="ellipsis")
    return Text.assemble(left, " " * (width - left.cell_len - right.cell_len), right)
