"""Copying over SSH."""

import tempfile
from contextlib import suppress

from textual.app import App

_LONGEST_COPY_SHOWN = 300


def copy(app: App[None], text: str) -> str:
    """Sends the text to the terminal's clipboard, and returns what to tell the user.

    No terminal says whether it took the text, and tmux by default does not. So it is also shown, or saved if long.
    """
    app.copy_to_clipboard(text)
    if len(text) > _LONGEST_COPY_SHOWN:
        with suppress(OSError):
            return f"Copied, if your terminal allows it. Also saved in {_saved(text)}"
    return f"Copied, if your terminal allows it:\n{text}"


def _saved(text: str) -> str:
    with tempfile.NamedTemporaryFile("w", prefix="gpulens-", suffix=".txt", delete=False) as file:
        file.write(f"{text}\n")
    return file.name
