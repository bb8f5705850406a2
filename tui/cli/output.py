"""Where a command's data goes."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tui.atomic import write_file
from tui.cli.inputs import input_paths, say

if TYPE_CHECKING:
    from parsers.core.workspace import Workspace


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
