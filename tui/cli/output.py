"""Where a command's data goes: to stdout, or to the file that the user named."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from parsers.core.model.views import SpecialExport
from tui.cli.messages import say, silence
from tui.export.atomic import input_paths, write_file

if TYPE_CHECKING:
    from parsers.core.tables.table import Table
    from parsers.core.tables.workspace import Workspace


def is_stdout(path: Path | None) -> bool:
    """Whether the user named stdout as the file."""
    return str(path) in ("-", "/dev/stdout")


def write_output(path: Path | None, content: Iterable[bytes], *read: "Workspace") -> None:
    """Writes to the file, or to stdout if there is none. No input of the workspaces in `read` is replaced."""
    if path is None or is_stdout(path):
        sys.stdout.flush()
        sys.stdout.buffer.writelines(content)
        sys.stdout.buffer.flush()
    else:
        inputs = [source for workspace in read for source in input_paths(workspace)]
        write_file(path, content, inputs)
        say(f"wrote {path}")


def write_table(
    table: "Table",
    path: Path | None,
    format_name: str | None,
    *read: "Workspace",
    specials: Iterable[SpecialExport] = (),
) -> None:
    """Writes a table as `--output` and `--as` ask."""
    from tui.export.formats import choose_format, formats_for

    format = choose_format(formats_for(specials), format_name, path)
    write_output(path, format.encode(table), *read)


@contextmanager
def even_if_unread() -> Iterator[None]:
    """Lets a command go on to its exit code when the reader of its output has left early, as `| head` does."""
    try:
        yield
    except BrokenPipeError:
        silence(sys.stdout)
    except SystemExit as exit:
        if not isinstance(exit.__context__, BrokenPipeError):  # rich turns the one into the other
            raise
        silence(sys.stdout)
