"""What a command says beside its data."""

import os
import sys
from typing import TextIO

from tui.text.escaping import one_line


def say(message: str) -> None:
    """Prints a line on stderr. If nobody reads it (`2>&1 | head`), that does not change the exit code."""
    try:
        print(f"gpulens: {one_line(message)}", file=sys.stderr, flush=True)
    except BrokenPipeError:
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Discards the rest of a stream whose pipe has closed. Python would fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
