"""Writing the rows on screen to a file."""

import getpass
import shlex
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path

from parsers.core.tables.data import current_monitor
from parsers.core.tables.table import Table
from parsers.core.words import counted
from tui.export.atomic import write_file
from tui.export.formats import Format

_ONE_AT_A_TIME = threading.Lock()  # so that two quick keys get two names


@dataclass(frozen=True)
class Export:
    table: Table
    format: Format
    path: Path | None = None  # None: a fresh name in the working folder
    order: Callable[[], Table] | None = None  # gives the same rows sorted, where that is still to be done

    def write(self) -> str:
        """Never replaces a file. Returns what to tell the user."""
        with _ONE_AT_A_TIME:
            path = (self.path or fresh_path(self.table, self.format)).absolute()
            write_file(path, self._content(), replace=False)
        return f"Wrote {counted(self.format.count(self.table), 'row')} to {path}\n{_scp_line(path)}"

    def _content(self) -> Iterator[bytes]:
        table = self.table
        if self.order:
            table = replace(table, frame=self.order().frame)
        for piece in self.format.encode(table):
            current_monitor().advance()  # an abandoned export ends here, and its draft is removed
            yield piece


def fresh_path(table: Table, format: Format) -> Path:
    """In the working folder, under a name that a later scan of that folder passes over."""
    what = "-".join([table.name.replace(".", "-"), *([format.name] if format.suffix == ".txt" else [])])
    stem = f"gpulens-{what}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}{f'-{number}' if number > 1 else ''}{format.suffix}") for number in count(1))
    return next(path for path in paths if not _exists(path))


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists()
    return False


def _scp_line(path: Path) -> str:
    user = ""
    with suppress(OSError, KeyError):  # a container's user may have no name
        user = f"{getpass.getuser()}@"
    return f"scp {shlex.quote(f'{user}{socket.gethostname()}:{path}')} ."
