"""Progress and cancellation of long work."""

import threading
import time

from parsers.core.errors import CancelledError


class Monitor:
    """One task's progress. The thread that works writes it, and the one that draws reads and cancels it."""

    def __init__(self) -> None:
        self.label = ""
        self.done = 0
        self.total = 0
        self._created = time.monotonic()
        self._cancelled = threading.Event()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._created

    def start(self, label: str, total: int) -> None:
        """Begins a piece of work of `total` bytes."""
        self.label, self.done, self.total = label, 0, total

    def advance(self, amount: int = 0) -> None:
        """Counts bytes as done. A thread cannot be killed, so this is also where cancelled work ends."""
        self.done += amount
        if self.cancelled:
            raise CancelledError

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()
