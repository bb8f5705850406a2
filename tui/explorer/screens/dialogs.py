"""The general dialogs: a page of text, a list to pick from, and a line to type."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.fuzzy import Matcher
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from parsers.core.errors import GpulensError
from tui.text.escaping import one_line

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, title: str, keys: str) -> None:
        super().__init__()
        self._box = Vertical(classes="dialog")
        self._box.border_title = Text(one_line(title))
        self._box.border_subtitle = Text(keys)

    def complain(self, message: str) -> None:
        self.query_one(".message", Static).update(Text(one_line(message), "bold red"))


class LineInput(Input):
    def __init__(self, value: str = "", id: str | None = None) -> None:
        super().__init__(value, id=id, compact=True, select_on_focus=False)
        self.cursor_blink = False  # an idle screen sends nothing

    def replace_all(self, value: str) -> None:
        self.value, self.cursor_position = value, len(value)


class Page(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,i,question_mark,enter", "dismiss"),
        Binding("j", "scroll(1)"),
        Binding("k", "scroll(-1)"),
        Binding("space", "scroll(10)"),
    ]

    def __init__(self, title: str, content: RenderableType) -> None:
        super().__init__(title, "↓ ↑ scroll · Esc closes")
        self._content = content

    def compose(self) -> ComposeResult:
        with self._box, VerticalScroll():
            yield Static(self._content)

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class Picker(Dialog[str]):
    """Type to narrow the choices. Returns the chosen one's key."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "step(1)"), Binding("up", "step(-1)")]

    def __init__(self, title: str, choices: dict[str, tuple[str, str]]) -> None:
        """Each choice has a name and a few words about it."""
        super().__init__(title, "type to search · Enter picks · Esc closes")
        self._choices = choices
        self._listed = list(choices)

    def compose(self) -> ComposeResult:
        with self._box:
            yield LineInput()
            yield OptionList(compact=True)

    def on_mount(self) -> None:
        self.query_one(OptionList).can_focus = False
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value.strip().lower())

    def on_input_submitted(self) -> None:
        if (chosen := self.query_one(OptionList).highlighted) is not None:
            self.dismiss(self._listed[chosen])

    def action_step(self, step: int) -> None:
        options = self.query_one(OptionList)
        options.action_cursor_down() if step > 0 else options.action_cursor_up()

    def _narrow(self, typed: str) -> None:
        def score(key: str) -> tuple[bool, bool, float]:
            name, about = (text.lower() for text in self._choices[key])
            every_word = all(word in f"{name} {about}" for word in typed.split())
            return typed in name, every_word, Matcher(typed).match(name) if typed else 0

        scores = {key: score(key) for key in self._choices}
        self._listed = sorted((key for key in scores if any(scores[key])), key=scores.__getitem__, reverse=True)
        options = self.query_one(OptionList)
        listed = (self._choices[key] for key in self._listed)
        options.set_options(Text.assemble(name.ljust(24), " ", (about, "dim")) for name, about in listed)
        options.highlighted = 0 if self._listed else None


class Prompt(Dialog[None]):
    """A line at the bottom of the screen. It stays open, with the reason, until `accept` takes the text."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "recall(-1)"), Binding("down", "recall(1)")]

    def __init__(
        self,
        title: str,
        value: str,
        hint: str,
        accept: Callable[[str], None],
        complete: Callable[[str], Sequence[str]],
        history: list[str],
    ) -> None:
        super().__init__(title, "Tab completes · ↑ history · Ctrl+U clears · Esc cancels")
        self._input = LineInput(value)
        self._hint, self._accept, self._complete, self._history = hint, accept, complete, history
        self._recalled = len(history)

    def compose(self) -> ComposeResult:
        with self._box:
            yield self._input
            yield Static(Text(self._hint, "dim"), classes="message")

    def on_input_submitted(self) -> None:
        text = self._input.value.strip()
        try:
            self._accept(text)
        except GpulensError as error:
            self.complain(str(error))
            return
        if text:
            self._history[:] = [*(earlier for earlier in self._history if earlier != text), text]
        self.dismiss()

    def action_recall(self, step: int) -> None:
        self._recalled = max(0, min(len(self._history), self._recalled + step))
        self._input.replace_all([*self._history, ""][self._recalled])

    def key_tab(self, event: events.Key) -> None:
        """As a shell does: as far as all candidates agree, and then a list of them."""
        event.stop()
        candidates = self._complete(self._input.value)
        if candidates:
            first, last = min(candidates), max(candidates)
            shared = next(
                (at for at, pair in enumerate(zip(first, last, strict=False)) if len(set(pair)) > 1), len(first)
            )
            self._input.replace_all(first[:shared])
            word = max(first.rfind(" ", 0, shared), first.rfind("/", 0, shared)) + 1
            listing = "  ".join(candidate[word:] for candidate in candidates[:40]) if candidates[1:] else self._hint
            self.query_one(".message", Static).update(Text(one_line(listing), "dim"))
