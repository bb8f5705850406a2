"""When to show what has been read so far."""

import time

_FIRST_SECONDS = 0.1  # most inputs are read in full before this
_GROWTH = 1.5
_LEAST_GAP_SECONDS = 0.5


class PreviewThrottle:
    """Spaces previews ever further apart, because each costs as much as everything read before it."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._next_s = _FIRST_SECONDS

    def allows_one(self) -> bool:
        """Whether a preview is due. If so, it counts as shown."""
        elapsed_s = time.monotonic() - self._started
        if elapsed_s < self._next_s:
            return False
        self._next_s = _GROWTH * elapsed_s + _LEAST_GAP_SECONDS
        return True
