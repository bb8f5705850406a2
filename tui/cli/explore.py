"""`open` and `demo`."""

import atexit
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from parsers.core.errors import GpulensError, cause_of
from parsers.core.sources.paths import require_existing
from tui.cli.flags import Ascii, Paths, Reading, with_reading
from tui.text.glyphs import print_safely, terminal_lacks_unicode


@with_reading()
def open_paths(
    paths: Paths = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep reading as the files grow.")] = False,
    ascii: Ascii = False,
    *,
    reading: Reading,
) -> None:
    """Explore files and folders (the default). Without a terminal, print the findings and the files."""
    _open(paths or ["."], reading, follow, ascii)


@with_reading()
def demo(
    write: Annotated[Path | None, typer.Option(metavar="DIR", help="Only write the logs, into this folder.")] = None,
    ascii: Ascii = False,
    *,
    reading: Reading,
) -> None:
    """Explore generated logs of every kind, with planted faults."""
    from tui.demo import OPTIONS, write_demo

    if write is None:
        scratch = tempfile.mkdtemp(prefix="gpulens-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = write or Path(scratch, "demo")
    try:
        write_demo(folder)
    except OSError as error:
        raise GpulensError(f"cannot write {folder}: {cause_of(error)}") from None
    if write:
        print(f"gpulens: wrote generated logs to {folder}", file=sys.stderr)
    else:
        _open([str(folder)], Reading(reading.settings, OPTIONS | reading.options), False, ascii, "generated")


def _open(paths: list[str], reading: Reading, follow: bool, ascii: bool, label: str = "") -> None:
    from tui.explorer import terminal
    from tui.explorer.pipe import open_pipes
    from tui.explorer.state.startup import Startup

    if not terminal.is_available():
        _print_overview(paths, reading, ascii)
        return
    for path in set(paths) - {"-"}:
        require_existing(path)
    files, pipes = open_pipes(paths)
    terminal.take_keyboard()
    startup = Startup(files, reading.settings, reading.options, pipes, follow, ascii or terminal_lacks_unicode(), label)
    raise typer.Exit(terminal.explore(startup))


def _print_overview(paths: list[str], reading: Reading, ascii: bool) -> None:
    from parsers.core.tables.query import Query
    from tui.cli.inputs import read_inputs
    from tui.cli.printing import console, print_findings, print_table

    print_safely(ascii)
    workspace = read_inputs(paths, reading)
    print_findings(workspace)
    console().print()
    print_table(workspace.query("overview.files", Query()), "Files")
