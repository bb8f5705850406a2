"""`cache`."""

from typing import Annotated

import typer

from parsers.core.errors import GpulensError, cause_of
from parsers.core.words import byte_size, counted


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete every entry.")] = False) -> None:
    """Show or clear the cache of parsed records."""
    from parsers.core.loading.cache import storage

    entries = dict(storage.entries())
    total_bytes = sum(status.st_size for status in entries.values())
    held = f"{counted(len(entries), 'file')}, {byte_size(total_bytes)}"
    if not clear:
        print(f"{storage.folder()}: {held} of at most {byte_size(storage.MOST_BYTES)}. --clear empties it.")
        return
    for path in entries:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise GpulensError(f"cannot delete {path}: {cause_of(error)}") from None
    print(f"{storage.folder()}: deleted {held}.")
