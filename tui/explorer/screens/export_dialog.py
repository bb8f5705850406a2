"""The dialog for an export's file, format and rows."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label, Static

from parsers.core.errors import GpulensError
from tui.explorer.screens.dialogs import LineInput
from tui.explorer.screens.forms import Form
from tui.export.formats import ExportFormat
from tui.export.names import destination, fresh_path, name_in_format
from tui.export.saving import Export, ExportChoices, ExportRows


class Choice(Static, can_focus=True):
    """One of a few words, changed with left and right."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("right,l,space", "step(1)"), Binding("left,h", "step(-1)")]

    class Changed(Message):
        pass

    def __init__(self, words: Sequence[str], chosen: int = 0) -> None:
        super().__init__()
        self.chosen = chosen
        self._words = words

    def render(self) -> Text:
        words = [Text(f" {word} ") for word in self._words]
        words[self.chosen] = Text(f"[{self._words[self.chosen]}]", "bold")
        return Text().join(words)

    def choose(self, position: int) -> None:
        self.chosen = position
        self.refresh()

    def action_step(self, step: int) -> None:
        self.choose((self.chosen + step) % len(self._words))
        self.post_message(self.Changed())


class ExportDialog(Form):
    """The file's name and the format follow each other."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", priority=True)]

    def __init__(
        self, choices: ExportChoices, proposed: Export, start: Callable[[Export], None], complaint: str = ""
    ) -> None:
        """After a failure, `proposed` is the export that failed, and `complaint` the cause."""
        super().__init__("Export", "↓ ↑ move · ← → choose · Enter writes · Esc cancels")
        self._choices = choices
        self._start = start
        self._complaint = complaint
        path = proposed.path or fresh_path(proposed.rows.table, proposed.format)
        format_names = [format.name for format in choices.formats]
        row_labels = [f"{rows.name}: {len(rows.table):,}" for rows in choices.rows]
        self._path_field = LineInput(str(path))
        self._format_field = Choice(format_names, choices.formats.index(proposed.format))
        self._rows_field = Choice(row_labels, choices.rows.index(proposed.rows))

    @property
    def _format(self) -> ExportFormat:
        return self._choices.formats[self._format_field.chosen]

    @property
    def _rows(self) -> ExportRows:
        return self._choices.rows[self._rows_field.chosen]

    def compose(self) -> ComposeResult:
        fields = {"file": self._path_field, "format": self._format_field, "rows": self._rows_field}
        with self._box:
            for label, field in fields.items():
                yield Horizontal(Label(label), field, classes="field short")
            yield Static(classes="message")

    def on_mount(self) -> None:
        self.complain(self._complaint)

    def on_choice_changed(self) -> None:
        name = name_in_format(self._path_field.value, self._rows.table, self._format, self._choices.formats)
        if name is not None:
            self._path_field.replace_all(name)

    def on_input_changed(self, event: Input.Changed) -> None:
        for position, format in enumerate(self._choices.formats):
            if event.value.lower().endswith(format.suffix):
                self._format_field.choose(position)

    def action_submit(self) -> None:
        try:
            path = destination(self._path_field.value, self._rows.table, self._format)
        except GpulensError as error:
            self.complain(str(error))
            return
        self.dismiss()
        self._start(Export(self._rows, self._format, path))
