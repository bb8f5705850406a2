"""The general dialogs: a page of text, a list to pick from, and a line to type."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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

_PICKER_NAME_WIDTH = 24
_MOST_COMPLETIONS_LISTED = 40


class Dialog(ModalScreen[T | None]):
    """A box with a title above and its keys below. Esc closes it with None."""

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
        self.value = value
        self.cursor_position = len(value)


def move_highlight(options: OptionList, step: int) -> None:
    if step > 0:
        options.action_cursor_down()
    else:
        options.action_cursor_up()


class Page(Dialog[None]):
    """Text to read and scroll."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,i,question_mark,f1,enter", "dismiss"),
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


@dataclass(frozen=True)
class PickerEntry:
    name: str
    about: str

    def score(self, typed: str) -> tuple[bool, bool, float]:
        """How well it matches: by a part of its name, then by having every word, then by letters in order."""
        name = self.name.lower()
        whole_text = f"{name} {self.about.lower()}"
        has_every_word = all(word in whole_text for word in typed.split())
        fuzzy_score = Matcher(typed).match(name) if typed else 0
        return typed in name, has_every_word, fuzzy_score

    def line(self) -> Text:
        return Text.assemble(self.name.ljust(_PICKER_NAME_WIDTH), " ", (self.about, "dim"))


class Picker(Dialog[T]):
    """A list that typing narrows."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "step(1)"), Binding("up", "step(-1)")]

    def __init__(self, title: str, entries: dict[str, PickerEntry], keys: str, start_at: str | None = None) -> None:
        super().__init__(title, keys)
        self._entries = entries
        self._listed = list(entries)
        self._start_at = start_at

    def result_of(self, key: str) -> T:
        raise NotImplementedError

    def line_of(self, key: str) -> Text:
        return self._entries[key].line()

    @property
    def highlighted(self) -> str | None:
        position = self.query_one(OptionList).highlighted
        return None if position is None else self._listed[position]

    def redraw_highlighted(self) -> None:
        options = self.query_one(OptionList)
        if options.highlighted is not None:
            options.replace_option_prompt_at_index(options.highlighted, self.line_of(self._listed[options.highlighted]))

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
        if self.highlighted is not None:
            self.dismiss(self.result_of(self.highlighted))

    def on_option_list_option_selected(self) -> None:
        self.on_input_submitted()

    def action_step(self, step: int) -> None:
        move_highlight(self.query_one(OptionList), step)

    def _narrow(self, typed: str) -> None:
        scores = {key: entry.score(typed) for key, entry in self._entries.items()}
        matching = [key for key, score in scores.items() if any(score)]
        self._listed = sorted(matching, key=lambda key: scores[key], reverse=True)
        options = self.query_one(OptionList)
        options.set_options(map(self.line_of, self._listed))
        if not typed and self._start_at in self._listed:
            options.highlighted = self._listed.index(self._start_at)
        else:
            options.highlighted = 0 if self._listed else None


class Palette(Picker[str]):
    """Returns the key of the chosen entry."""

    def __init__(self, entries: dict[str, PickerEntry]) -> None:
        super().__init__("Views and actions", entries, "type to search · Enter picks · Esc closes")

    def result_of(self, key: str) -> str:
        return key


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
        self._hint = hint
        self._accept = accept
        self._complete = complete
        self._history = history
        self._recalled = len(history)  # a position in the history; its end is an empty line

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
            if text in self._history:
                self._history.remove(text)
            self._history.append(text)
        self.dismiss()

    def action_recall(self, step: int) -> None:
        self._recalled = max(0, min(len(self._history), self._recalled + step))
        self._input.replace_all([*self._history, ""][self._recalled])

    def key_tab(self, event: events.Key) -> None:
        """Completes as a shell does: as far as all candidates agree, and with a list of them."""
        event.stop()
        candidates = self._complete(self._input.value)
        if not candidates:
            return
        shared = os.path.commonprefix(candidates)  # noqa: RUF071 (by characters, as meant)
        self._input.replace_all(shared)
        message = self._hint
        if len(candidates) > 1:
            word_start = max(shared.rfind(" "), shared.rfind("/")) + 1
            message = "  ".join(candidate[word_start:] for candidate in candidates[:_MOST_COMPLETIONS_LISTED])
        self.query_one(".message", Static).update(Text(one_line(message), "dim"))
