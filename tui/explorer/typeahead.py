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

# Once a key has been held back for so long, one of these keys drops it and all that wait behind it.
_STUCK_SECONDS = 1.0
_GIVE_UP_KEYS = ("q", "escape")

_RETRY_SECONDS = 0.005
_ANSWER_SECONDS = 0.2  # a widget that is closing never answers


@runtime_checkable
class HoldsKeys(Protocol):
    """A screen that is not ready for every key at every moment."""

    def is_ready_for(self, key: str) -> bool: ...


class Typeahead:
    def __init__(self, app: App[Any], dispatch: Callable[[events.Key], Awaitable[None]]) -> None:
        self.keys: deque[events.Key] = deque()  # the first is waiting, or taking effect
        self._app = app
        self._dispatch = dispatch
        self._arrived = asyncio.Event()
        self._held_since: float | None = None

    def add(self, key: events.Key) -> None:
        if key.key in _GIVE_UP_KEYS and self._is_stuck():
            self.keys.clear()
        self.keys.append(key)
        self._arrived.set()

    async def serve(self) -> None:
        while await self._arrived.wait():
            if not self._screen_is_ready_for(self.keys[0]):
                self._held_since = self._held_since or time.monotonic()
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            self._held_since = None
            await self._dispatch(self.keys[0])
            # Once for the key, and once for what it set off, such as a dialog's closing.
            await self._messages_handled()
            await self._messages_handled()
            self.keys.popleft()
            if not self.keys:
                self._arrived.clear()

    def _is_stuck(self) -> bool:
        return self._held_since is not None and time.monotonic() - self._held_since > _STUCK_SECONDS

    def _screen_is_ready_for(self, key: events.Key) -> bool:
        screen = self._app.screen
        if not screen.is_mounted:
            return False
        if isinstance(screen, HoldsKeys):
            return screen.is_ready_for(key.key)
        return True

    async def _messages_handled(self) -> None:
        """Waits until each node, from the focus up to the app, has handled the messages that it has now."""
        start = self._app.focused or self._app.screen
        for node in start.ancestors_with_self:
            handled = asyncio.Event()
            if node.call_later(handled.set):
                waiting = asyncio.ensure_future(handled.wait())
                await asyncio.wait([waiting], timeout=_ANSWER_SECONDS)
                waiting.cancel()
