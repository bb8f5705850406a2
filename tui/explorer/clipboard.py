"""Copying over SSH."""

import tempfile
from contextlib import suppress

from textual.app import App

_LONGEST_COPY_SHOWN = 300


def copy(app: App[None], text: str) -> str:
    """No terminal says whether it took the text, and tmux by default does not, so it is also shown or saved."""
    app.copy_to_clipboard(text)
    if len(text) > _LONGEST_COPY_SHOWN:
        with (
            suppress(OSError),
            tempfile.NamedTemporaryFile("w", prefix="gpulens-", suffix=".txt", delete=False) as file,
        ):
            file.write(f"{text}\n")
            return f"Copied, if your terminal allows it. Also saved in {file.name}"
    return f"Copied, if your terminal allows it:\n{text}"
