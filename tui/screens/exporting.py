"""Getting rows out of the explorer: into a file, or onto the clipboard."""

import getpass
import shlex
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label, Static

from parsers.core.data import current_monitor
from parsers.core.table import Table
from parsers.core.words import counted
from tui.atomic import write_file
from tui.export import Format
from tui.screens.dialogs import LineInput
from tui.screens.forms import Form

_LONGEST_COPY_SHOWN = 300


@dataclass(frozen=True)
class Export:
    table: Table
    format: Format
    path: Path

    def write(self) -> str:
        """Never replaces a file. Returns what to tell the user."""
        path = self.path.expanduser().absolute()
        write_file(path, self._content(), replace=False)
        return f"Wrote {counted(self.format.count(self.table), 'row')} to {path}\n{_scp_line(path)}"

    def _content(self) -> Iterator[bytes]:
        for piece in self.format.encode(self.table):
            current_monitor().advance()  # quitting ends the export here, and its draft is removed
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


def copy(app: App[None], text: str) -> str:
    """No terminal says whether it took the text, and tmux by default does not, so it is also shown or saved."""
    app.copy_to_clipboard(text)
    if len(text) > _LONGEST_COPY_SHOWN:
        with (
            suppress(OSError),
            tempfile.NamedTemporaryFile("w", prefix="gpulens-", suffix=".txt", delete=False) as file,
        ):
            file.write(f"{text}\n")
            return f"Copied, if your terminal allows it. Also saved in {file.name}"
    return f"Copied, if your terminal allows it:\n{text}"


class Choice(Static, can_focus=True):
    """One of a few words, changed with left and right."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("right,l,space", "step(1)"), Binding("left,h", "step(-1)")]

    class Changed(Message):
        pass

    def __init__(self, words: Sequence[str], chosen: int = 0) -> None:
        super().__init__()
        self._words, self.chosen = words, chosen

    def render(self) -> Text:
        words = (Text(f"[{w}]", "bold") if at == self.chosen else Text(f" {w} ") for at, w in enumerate(self._words))
        return Text().join(words)

    def action_step(self, step: int) -> None:
        self.chosen = (self.chosen + step) % len(self._words)
        self.refresh()
        self.post_message(self.Changed())


class ExportDialog(Form):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", priority=True)]

    def __init__(
        self,
        first: Export,
        formats: Sequence[Format],
        rows: dict[str, Table],
        start: Callable[[Export], None],
        complaint: str = "",
    ) -> None:
        super().__init__("Export", "↓ ↑ move · ← → choose · Enter writes · Esc cancels")
        self._formats, self._tables, self._start, self._complaint = formats, list(rows.values()), start, complaint
        self._path = LineInput(str(first.path))
        self._format = Choice(
            [format.name for format in formats], [format.name for format in formats].index(first.format.name)
        )
        labels = [f"{name}: {len(table):,}" for name, table in rows.items()]
        self._rows = Choice(labels, [len(table) for table in self._tables].index(len(first.table)))

    def compose(self) -> ComposeResult:
        with self._box:
            for label, field in (("file", self._path), ("format", self._format), ("rows", self._rows)):
                yield Horizontal(Label(label), field, classes="field short")
            yield Static(classes="message")

    def on_mount(self) -> None:
        self.complain(self._complaint)

    def on_choice_changed(self) -> None:
        chosen = self._formats[self._format.chosen]
        stem, dot, suffix = self._path.value.rpartition(".")
        if stem.startswith("gpulens-"):
            self._path.replace_all(str(fresh_path(self._tables[0], chosen)))
        elif any(dot + suffix == format.suffix for format in self._formats):
            self._path.replace_all(stem + chosen.suffix)

    def on_input_changed(self, event: Input.Changed) -> None:
        for place, format in enumerate(self._formats):
            if event.value.lower().endswith(format.suffix):
                self._format.chosen = place
                self._format.refresh()

    def action_submit(self) -> None:
        export = Export(self._tables[self._rows.chosen], self._formats[self._format.chosen], Path())
        try:
            path = Path(self._path.value.strip()).expanduser()
        except RuntimeError:
            self.complain("there is no such user's home folder")
            return
        with suppress(OSError):
            path = path / fresh_path(export.table, export.format) if path.is_dir() else path
        self.dismiss()
        self._start(replace(export, path=path))
