"""Where a command's data goes."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tui.cli.inputs import input_paths
from tui.cli.messages import say, silence
from tui.export.atomic import write_file

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace


@contextmanager
def even_if_unread() -> Iterator[None]:
    """For a command whose exit code matters: a reader that leaves early (`| head`) ends only the printing."""
    try:
        yield
    except (BrokenPipeError, SystemExit) as error:  # rich turns the one into the other
        if not isinstance(error, BrokenPipeError) and not isinstance(error.__context__, BrokenPipeError):
            raise
        silence(sys.stdout)


def is_stdout(path: Path | None) -> bool:
    return str(path) in ("-", "/dev/stdout")


def write_output(path: Path | None, content: Iterable[bytes], *read: "Workspace") -> None:
    """To the file, atomically and never over an input of the workspaces; without one, or for `-`, to stdout."""
    if path is None or is_stdout(path):
        sys.stdout.flush()
        sys.stdout.buffer.writelines(content)
        sys.stdout.buffer.flush()
    else:
        write_file(path, content, [source for workspace in read for source in input_paths(workspace)])
        say(f"wrote {path}")
