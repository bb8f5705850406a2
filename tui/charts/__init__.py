"""Draws figures as lines of text, for the screen and for `gpulens show`."""

from tui.charts.controls import Controls
from tui.charts.panes import draw

__all__ = ["Controls", "draw"]
