"""The names of exported files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from parsers.core.errors import GpulensError
from parsers.core.tables.table import Table
from tui.export.formats import ExportFormat

_PREFIX = "gpulens-"  # a later scan of the folder passes over files that start with this


def fresh_path(table: Table, format: ExportFormat) -> Path:
    """An unused name in the working folder, such as `gpulens-kernels-ranks-20250311-101206.csv`."""
    content = re.sub(r"\W", "-", table.name)
    if format.suffix == ".txt":  # which does not tell the format
        content += f"-{format.name}"
    return unused_name(content, format.suffix)


def unused_name(content: str, suffix: str) -> Path:
    stem = f"{_PREFIX}{content}-{datetime.now():%Y%m%d-%H%M%S}"
    path = Path(f"{stem}{suffix}")
    number = 1
    while _exists(path):
        number += 1
        path = Path(f"{stem}-{number}{suffix}")
    return path


def name_in_format(typed: str, table: Table, format: ExportFormat, known: Iterable[ExportFormat]) -> str | None:
    """The name that follows a change of format. None for a name with an extension of the user's own."""
    stem, dot, extension = typed.rpartition(".")
    if stem.startswith(_PREFIX):
        return str(fresh_path(table, format))
    if any(dot + extension == other.suffix for other in known):
        return stem + format.suffix
    return None


def destination(typed: str, table: Table, format: ExportFormat) -> Path:
    """The file that the user means. A folder gets a fresh name inside it."""
    path = typed_path(typed)
    with suppress(OSError):  # writing will fail too, and say why
        if path.is_dir():
            return path / fresh_path(table, format)
    return path


def typed_path(typed: str) -> Path:
    try:
        return Path(typed.strip()).expanduser()
    except RuntimeError:
        raise GpulensError("there is no such user's home folder") from None


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists()
    return False
