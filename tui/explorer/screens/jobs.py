"""The dialog that scopes every tab to some jobs."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from parsers.core.words import short_paths
from tui.explorer.screens.dialogs import Picker, PickerEntry
from tui.text.escaping import one_line

_ALL = ""


class JobChooser(Picker[tuple[str, ...]]):
    """Returns the ticked jobs or, without any, the highlighted one. No jobs stand for all."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "tick", priority=True)]

    def __init__(self, jobs: Sequence[str], highlighted: str | None) -> None:
        entries = {_ALL: "all jobs"} | short_paths(jobs)
        keys = "type to search · Tab ticks several · Enter applies"
        super().__init__(
            "Jobs", {job: PickerEntry(one_line(name), "") for job, name in entries.items()}, keys, highlighted
        )
        self._ticked: list[str] = []

    def action_tick(self) -> None:
        if job := self.highlighted:
            self._ticked = (
                [each for each in self._ticked if each != job] if job in self._ticked else [*self._ticked, job]
            )
            self.redraw_highlighted()
        self.action_step(1)

    def line_of(self, key: str) -> Text:
        return Text("[x] " if key in self._ticked else "    ") + super().line_of(key)

    def result_of(self, key: str) -> tuple[str, ...]:
        return tuple(self._ticked or filter(None, [key]))
