"""When to show what has been read so far."""

import math
import time

_FIRST_SECONDS = 0.1  # most inputs are read in full before this
_GAP_SHARE = 0.5  # of the time so far
_LEAST_GAP_SECONDS = 0.5


class PreviewThrottle:
    """Spaces previews ever further apart, because each costs as much as everything read before it."""

    def __init__(self, longest_gap_s: float = math.inf) -> None:
        self._longest_gap_s = longest_gap_s
        self._started = time.monotonic()
        self._next_s = _FIRST_SECONDS

    def allows_one(self) -> bool:
        """Whether a preview is due. If so, it counts as shown."""
        elapsed_s = time.monotonic() - self._started
        if elapsed_s < self._next_s:
            return False
        gap_s = _LEAST_GAP_SECONDS + _GAP_SHARE * elapsed_s
        self._next_s = elapsed_s + min(gap_s, self._longest_gap_s)
        return True
