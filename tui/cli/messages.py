"""What a command says beside its data."""

import os
import sys
from typing import TextIO

from tui.text.escaping import one_line


def say(message: str) -> None:
    """Prints a line on stderr. If that fails (`2>&1 | head`, a full disk), the exit code stays as it is."""
    try:
        print(f"gpulens: {one_line(message)}", file=sys.stderr, flush=True)
    except OSError:
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Discards the rest of a stream that cannot be written. Python would fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
