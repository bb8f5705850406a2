"""The dialog for an export's file, format and rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label, Static

from parsers.core.tables.table import Table
from tui.explorer.screens.dialogs import LineInput
from tui.explorer.screens.forms import Form
from tui.export.formats import Format
from tui.export.saving import Export, fresh_path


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
        self._path = LineInput(str(first.path or fresh_path(first.table, first.format)))
        self._format = Choice(
            [format.name for format in formats], [format.name for format in formats].index(first.format.name)
        )
        labels = [f"{name}: {len(table):,}" for name, table in rows.items()]
        self._rows = Choice(labels, self._tables.index(first.table))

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
        export = Export(self._tables[self._rows.chosen], self._formats[self._format.chosen])
        try:
            path = Path(self._path.value.strip()).expanduser()
        except RuntimeError:
            self.complain("there is no such user's home folder")
            return
        with suppress(OSError):
            path = path / fresh_path(export.table, export.format) if path.is_dir() else path
        self.dismiss()
        self._start(replace(export, path=path))
