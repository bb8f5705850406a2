"""Checking a path before any reading starts."""

from pathlib import Path

from parsers.core.errors import GpulensError


def require_existing(path: str) -> None:
    try:
        Path(path).lstat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise GpulensError(f"{path}: no such file or folder") from None
    except OSError:
        pass  # it may exist and be unreadable, which overview.files will say
