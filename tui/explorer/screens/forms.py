"""The dialogs that change how a view is shown: its columns and its options."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Label, OptionList, Static

from parsers.core.errors import GpulensError
from parsers.core.model.columns import Column
from parsers.core.model.options import Option
from tui.explorer.screens.dialogs import Dialog, LineInput, move_highlight
from tui.text.escaping import one_line


class ColumnChooser(Dialog[tuple[str, ...]]):
    """Returns the names of the chosen columns. No names stand for the view's usual ones."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_one"),
        Binding("a", "toggle_all"),
        Binding("r", "dismiss(())"),
        Binding("j", "step(1)"),
        Binding("k", "step(-1)"),
        Binding("q", "dismiss"),
    ]

    def __init__(self, columns: Sequence[Column], shown: Sequence[Column]) -> None:
        super().__init__("Columns", "Space toggles · a all or none · r resets · Enter applies")
        self._columns = columns
        self._chosen = set(shown)
        self._list = OptionList(*map(self._line, columns), compact=True)

    def compose(self) -> ComposeResult:
        with self._box:
            yield self._list

    def action_step(self, step: int) -> None:
        move_highlight(self._list, step)

    def action_toggle_one(self) -> None:
        highlighted = self._columns[self._list.highlighted or 0]
        self._choose(self._chosen ^ {highlighted})

    def action_toggle_all(self) -> None:
        all_chosen = len(self._chosen) == len(self._columns)
        self._choose(set() if all_chosen else set(self._columns))

    def on_option_list_option_selected(self) -> None:
        self.dismiss(tuple(column.name for column in self._columns if column in self._chosen))

    def _choose(self, chosen: set[Column]) -> None:
        self._chosen = chosen
        for position, column in enumerate(self._columns):
            self._list.replace_option_prompt_at_index(position, self._line(column))

    def _line(self, column: Column) -> Text:
        tick = "[x]" if column in self._chosen else "[ ]"
        return Text.assemble(f"{tick} {one_line(column.name):24} ", (column.help, "dim"))


class Form(Dialog[None]):
    """Labelled fields. Up, down and Tab move between them."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "app.focus_next"), Binding("up", "app.focus_previous")]


class SettingsForm(Form):
    """A field for each option. It stays open, with the reason, until `apply` takes the values."""

    def __init__(
        self, options: Sequence[Option[Any]], values: Mapping[str, str], apply: Callable[[dict[str, str]], None]
    ) -> None:
        super().__init__("Settings", "↓ ↑ move · Enter applies · Esc cancels")
        self._options = options
        self._apply = apply
        self._inputs = {option.name: LineInput(values.get(option.name, option.default)) for option in options}

    def compose(self) -> ComposeResult:
        with self._box:
            for option in self._options:
                yield Horizontal(Label(option.name), self._inputs[option.name], classes="field")
                yield Static(Text(option.help, "dim"), classes="help")
            yield Static(classes="message")

    def on_input_submitted(self) -> None:
        values = {option.name: self._inputs[option.name].value.strip() or option.default for option in self._options}
        try:
            self._apply(values)
        except GpulensError as error:
            self.complain(str(error))
        else:
            self.dismiss()
