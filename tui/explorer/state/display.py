"""What the explorer's state asks of the screen."""

from collections.abc import Callable
from typing import Any, Protocol

from tui.explorer.state.sheet import Sheet


class Display(Protocol):
    def show_rows(self, sheet: Sheet | None, message: str = "") -> None:
        """Puts the rows into the table. The message stands in for them where there are none."""

    def show_findings(self) -> None:
        """Marks the rows that they are about, and counts them."""

    def draw_bars(self) -> None:
        """Brings the lines above and below the table up to date."""

    def tell(self, message: str) -> None:
        """Shows a message until the next key."""

    def tell_error(self, error: Exception) -> None:
        """Shows why some work failed, until the next key."""

    def call_later(self, callback: Callable[..., Any], *arguments: Any) -> bool:
        """Runs the callback on the screen's thread. This is the only method that other threads may call."""
