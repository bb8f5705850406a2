"""An export from the screen: what the user can choose, and writing what was chosen."""

import getpass
import shlex
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from parsers.core.model.views import View
from parsers.core.tables.data import current_monitor
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table
from parsers.core.words import counted
from tui.export.atomic import write_file
from tui.export.formats import ExportFormat, choose_format, formats_for
from tui.export.names import fresh_path

_MARKED = "marked"
_ONE_AT_A_TIME = threading.Lock()  # so that two quick keys get two names


@dataclass(frozen=True, eq=False)
class ExportRows:
    """Some rows of a view, under the name that the user chooses them by."""

    name: str
    table: Table
    unsorted: Table | None = None  # the same rows with all their columns, if they are still to be sorted

    def in_order(self) -> Table:
        """Sorting can take seconds, so it waits until the rows are written."""
        if self.unsorted is None:
            return self.table
        ordered = Query(sort=self.table.sort).apply(self.unsorted)
        return replace(self.table, frame=ordered.frame)


@dataclass(frozen=True)
class Export:
    rows: ExportRows
    format: ExportFormat
    path: Path | None = None  # None: a fresh name in the working folder

    def write(self) -> str:
        """Writes the file, and returns what to tell the user. It never replaces a file."""
        with _ONE_AT_A_TIME:
            path = (self.path or fresh_path(self.rows.table, self.format)).absolute()
            write_file(path, self._content(), replace=False)
        written = counted(self.format.count(self.rows.table), "row")
        return f"Wrote {written} to {path}\n{scp_line(path)}"

    def _content(self) -> Iterator[bytes]:
        for piece in self.format.encode(self.rows.in_order()):
            current_monitor().advance()  # an abandoned export ends here, and its draft is removed
            yield piece


@dataclass(frozen=True)
class ExportChoices:
    formats: list[ExportFormat]
    rows: list[ExportRows]  # the first are those on screen

    def as_shown(self, format_name: str | None = None) -> Export:
        return Export(self.rows[0], choose_format(self.formats, format_name, None))

    def proposed(self) -> Export:
        """The marked rows, if there are any."""
        return replace(self.as_shown(), rows=next((rows for rows in self.rows if rows.name == _MARKED), self.rows[0]))


def export_choices(view: View, whole: Table, shown: Table, cursor: int, marks: Sequence[int] = ()) -> ExportChoices:
    """`shown` is `whole` with the user's filter, sort and columns. Every choice keeps the sort and the columns."""
    rows = [
        ExportRows("as shown", shown),
        ExportRows("unfiltered", replace(shown, frame=whole.frame), unsorted=whole),
        ExportRows("cursor's", replace(shown, frame=shown.frame.iloc[cursor : cursor + 1])),
    ]
    if marks:
        marked = replace(whole, frame=whole.frame.iloc[sorted(marks)])
        rows.append(ExportRows(_MARKED, replace(shown, frame=marked.frame), unsorted=marked))
    return ExportChoices(formats_for(view.exports), rows)


def scp_line(path: Path) -> str:
    """The command that fetches the file to the user's own machine."""
    host = socket.gethostname()
    with suppress(OSError, KeyError):  # a container's user may have no name
        host = f"{getpass.getuser()}@{host}"
    return f"scp {shlex.quote(f'{host}:{path}')} ."
