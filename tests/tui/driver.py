"""Drives the explorer by keys, as a user would, and reads its screen as text."""

import asyncio
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from tui.explorer.app import GpulensApp
from tui.explorer.screens.explorer import Explorer
from tui.explorer.state.startup import Startup

_PATIENCE_SECONDS = 60


class User:
    def __init__(self, app, pilot):
        self.app, self._pilot = app, pilot

    @property
    def explorer(self):
        return next((screen for screen in self.app.screen_stack if isinstance(screen, Explorer)), None)

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def words(self):
        """The screen without its line breaks and frames, which fall differently with each temporary path."""
        return " ".join(self.screen.replace("│", " ").split())

    @property
    def row(self):
        return self.explorer.cursor_row

    def column(self, name):
        return self.explorer.table.sheet.table.frame[name].tolist()

    async def press(self, *keys):
        for key in keys:
            await self._pilot.press(key)
            await self.settle()

    async def type(self, text):
        await self._pilot.press(*text)

    def burst(self, *keys):
        """All at once, as a lagging connection delivers them."""
        for key in keys:
            named = events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None)
            self.app.post_message(named)

    async def filter(self, terms):
        await self.press("/", "ctrl+u")
        await self.type(terms)
        await self.press("enter")

    async def click(self, text, times=1):
        """On the first place where the screen has this text."""
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        await self._pilot.click(offset=(line.index(text), y), times=times)
        await self.settle()

    async def resize(self, width, height):
        await self._pilot.resize_terminal(width, height)
        await self.settle()

    async def until(self, holds):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while not holds():
                await self._pilot.pause(0.01)

    async def has_quit(self):
        async with asyncio.timeout(_PATIENCE_SECONDS / 2):
            while not self.app._exit:
                await asyncio.sleep(0.01)

    def _is_idle(self):
        explorer = self.explorer
        if explorer is None or not self.app.screen.is_mounted:
            return False
        return not explorer.state.busy and not explorer.chart.drawing.running

    async def settle(self):
        # Twice, since new rows can change the layout, which draws the chart again.
        for _ in range(2):
            await self.until(lambda: not self.app.typeahead.keys)
            await self.until(self._is_idle)
            await self._pilot.pause()


@asynccontextmanager
async def exploring(*paths, size=(80, 24), typed_ahead=(), **startup):
    app = GpulensApp(Startup([str(path) for path in paths], **startup))
    async with app.run_test(size=size) as pilot:
        user = User(app, pilot)
        user.burst(*typed_ahead)
        await pilot.pause()
        await user.settle()
        yield user
