"""Work that must not hold up the keyboard."""

import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

from parsers.core.errors import CancelledError
from parsers.core.monitor import Monitor
from parsers.core.tables.data import watched_by

T = TypeVar("T")
OnUiThread = Callable[..., object]  # calls a function with its arguments, later, on the screen's thread


class LatestTask:
    """Runs work in a thread. Asking again cancels the work before, whose result is then never delivered.

    Textual's own thread workers are waited for on exit, so one long computation would hold up quitting.
    """

    def __init__(self, on_ui_thread: OnUiThread, one_at_a_time: bool = False) -> None:
        """With `one_at_a_time`, new work waits until the cancelled work has ended."""
        self.monitor: Monitor | None = None  # while running
        self._on_ui_thread = on_ui_thread
        self._turn = threading.Lock() if one_at_a_time else nullcontext()

    @property
    def running(self) -> bool:
        return self.monitor is not None

    def run(self, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[Exception], object]) -> None:
        """`done` or `failed` is called on the screen's thread."""
        self.cancel()
        monitor = Monitor()
        self.monitor = monitor

        def deliver(callback: Callable[[Any], object], result: object) -> None:
            if not monitor.cancelled:
                self.monitor = None
                callback(result)

        def in_thread() -> None:
            with suppress(CancelledError), self._turn, watched_by(monitor):
                monitor.advance()  # ends work that was cancelled while it waited for its turn
                try:
                    self._on_ui_thread(deliver, done, work())
                except CancelledError:
                    pass
                except Exception as error:  # shown in the table's or chart's place; the other views still work
                    self._on_ui_thread(deliver, failed, error)

        threading.Thread(target=in_thread, name="gpulens-work", daemon=True).start()

    def cancel(self) -> None:
        if self.monitor:
            self.monitor.cancel()
        self.monitor = None
