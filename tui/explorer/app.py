"""The Textual application: wiring only. It imports nothing heavy, so that the first frame comes before pandas."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.filter import LineFilter
from textual.screen import Screen
from textual.widgets import Static

from parsers.core.model.registry import home_tab
from tui.explorer.state.startup import Startup
from tui.explorer.themes import LOOKS
from tui.explorer.typeahead import Typeahead
from tui.text.glyphs import to_ascii

_CLEAR_SCREEN = "\x1b[H\x1b[J"


class _AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]


class _FirstFrame(Screen[None]):
    """Shown while the explorer is imported. Keys typed meanwhile wait for the explorer."""

    def compose(self) -> ComposeResult:
        yield Static(f" gpulens  {home_tab().digit} {home_tab().label}\n\n Reading…  (q quits)", markup=False)

    def is_ready_for(self, key: str) -> bool:
        return key == "q"


class GpulensApp(App[None]):
    TITLE = "gpulens"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # the stock one needs colour
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True), Binding("q", "quit")]

    def __init__(self, startup: Startup) -> None:
        look = LOOKS[startup.theme]
        super().__init__(ansi_color=look.shades is None)
        if look.shades:
            self.ansi_theme_dark = self.ansi_theme_light = look.shades
        self.register_theme(look.theme)
        self.theme = look.theme.name
        self.animation_level = "none"
        self._startup = startup
        self._own_filters = [_AsciiFilter()] if startup.ascii else []
        self.typeahead = Typeahead(self, super().on_event)

    def get_default_screen(self) -> Screen[None]:
        return _FirstFrame()

    async def on_event(self, event: events.Event) -> None:
        """Queues each key as it comes from the terminal. Only Ctrl+C never waits."""
        if isinstance(event, events.Key) and not event.is_forwarded and event.key != "ctrl+c":
            self.typeahead.add(event)
        else:
            await super().on_event(event)

    def on_ready(self) -> None:
        self.run_worker(self.typeahead.serve())
        self.run_worker(self._open_explorer())

    def on_exit_app(self) -> None:
        # The last frame would stay behind in GNU screen by default, and in tmux after a resize.
        if self._driver:
            self._driver.write(_CLEAR_SCREEN)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._own_filters]

    async def _open_explorer(self) -> None:
        module = await asyncio.to_thread(import_module, "tui.explorer.screens.explorer")
        await self.push_screen(module.Explorer(self._startup))
