"""Keys take effect one after another, however fast they come.

Textual hands each key to whatever has the focus at that moment. Over a lagging link, `/loss` arrives in one piece,
and `loss` would reach the table before the filter had opened.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, runtime_checkable

from textual import events
from textual.app import App

_GIVE_UP_KEYS = ("q", "escape")
_STUCK_SECONDS = 1.0


@runtime_checkable
class Paced(Protocol):
    def is_ready_for(self, key: str) -> bool: ...


class Typeahead:
    def __init__(self, app: App[Any], dispatch: Callable[[events.Key], Awaitable[None]]) -> None:
        self.keys: deque[events.Key] = deque()  # the first is waiting, or taking effect
        self._app, self._dispatch = app, dispatch
        self._arrived = asyncio.Event()
        self._held_since: float | None = None

    def add(self, key: events.Key) -> None:
        if key.key in _GIVE_UP_KEYS and self._held_since and time.monotonic() - self._held_since > _STUCK_SECONDS:
            self.keys.clear()
        self.keys.append(key)
        self._arrived.set()

    async def serve(self) -> None:
        while await self._arrived.wait():
            screen = self._app.screen
            if not screen.is_mounted or (isinstance(screen, Paced) and not screen.is_ready_for(self.keys[0].key)):
                self._held_since = self._held_since or time.monotonic()
                await asyncio.sleep(0.005)
                continue
            self._held_since = None
            await self._dispatch(self.keys[0])
            # Once for the key, and once for what it set off, such as a dialog's closing.
            await self._messages_handled()
            await self._messages_handled()
            self.keys.popleft()
            if not self.keys:
                self._arrived.clear()

    async def _messages_handled(self) -> None:
        """Along the way that a message bubbles."""
        for node in (self._app.focused or self._app.screen).ancestors_with_self:
            handled = asyncio.Event()
            if node.call_later(handled.set):
                # A widget that is closing never answers.
                await asyncio.wait([waiting := asyncio.ensure_future(handled.wait())], timeout=0.2)
                waiting.cancel()
