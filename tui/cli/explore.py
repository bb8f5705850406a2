"""`open` and `demo`."""

import atexit
import shutil
import tempfile
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from parsers.core.errors import GpulensError, cause_of
from parsers.core.model.registry import home_tab
from parsers.core.sources.paths import require_existing
from tui.cli.flags import Ascii, InputSettings, Paths, with_input_settings
from tui.cli.messages import say
from tui.text.glyphs import print_safely, terminal_lacks_unicode


class ThemeName(StrEnum):
    dark = "dark"
    light = "light"
    ansi = "ansi"


ThemeFlag = Annotated[
    ThemeName | None,
    typer.Option(
        envvar="GPULENS_THEME", help="By default dark, or ansi, the terminal's own colours, if it has only 16."
    ),
]
NoMouse = Annotated[
    bool,
    typer.Option("--no-mouse", envvar="GPULENS_NO_MOUSE", help="Leave the mouse to the terminal, for selecting text."),
]


class _Screen(NamedTuple):
    ascii: bool
    theme: ThemeName | None
    no_mouse: bool


@with_input_settings()
def open_paths(
    paths: Paths = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep reading as the files grow.")] = False,
    ascii: Ascii = False,
    theme: ThemeFlag = None,
    no_mouse: NoMouse = False,
    *,
    settings: InputSettings,
) -> None:
    """Explore files and folders (the default). Without a terminal, print the findings and the files."""
    _open(paths or ["."], settings, _Screen(ascii, theme, no_mouse), follow=follow)


@with_input_settings()
def demo(
    write: Annotated[Path | None, typer.Option(metavar="DIR", help="Only write the logs, into this folder.")] = None,
    ascii: Ascii = False,
    theme: ThemeFlag = None,
    no_mouse: NoMouse = False,
    *,
    settings: InputSettings,
) -> None:
    """Explore generated logs of every kind, with planted faults."""
    from tui.demo import OPTIONS

    if write:
        _write_demo(write)
        say(f"wrote generated logs to {write}")
        return
    scratch = tempfile.mkdtemp(prefix="gpulens-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = Path(scratch, "demo")
    _write_demo(folder)
    with_demo_options = replace(settings, options=OPTIONS | settings.options)
    _open([str(folder)], with_demo_options, _Screen(ascii, theme, no_mouse), label="generated")


def _write_demo(folder: Path) -> None:
    from tui.demo import write_demo

    try:
        write_demo(folder)
    except OSError as error:
        raise GpulensError(f"cannot write {folder}: {cause_of(error)}") from None


def _open(paths: list[str], settings: InputSettings, screen: _Screen, follow: bool = False, label: str = "") -> None:
    from tui.explorer import terminal
    from tui.explorer.pipe import open_pipes
    from tui.explorer.state.startup import Startup

    if not terminal.is_available():
        _print_findings_and_files(paths, settings, screen.ascii)
        return
    for path in set(paths) - {"-"}:
        require_existing(path)
    files, pipes = open_pipes(paths, for_the_screen=True)
    terminal.take_keyboard()
    ascii = screen.ascii or terminal_lacks_unicode()
    startup = Startup(
        paths=files,
        settings=settings.loading,
        options=settings.options,
        pipes=pipes,
        follow=follow,
        ascii=ascii,
        theme=terminal.fitting_theme(screen.theme, ascii),
        mouse=not screen.no_mouse,
        only_jobs=settings.only_jobs,
        label=label,
    )
    raise typer.Exit(terminal.explore(startup, say))


def _print_findings_and_files(paths: list[str], settings: InputSettings, ascii: bool) -> None:
    from parsers.core.tables.query import Query
    from tui.cli.inputs import read_inputs
    from tui.cli.printing import console, print_findings, print_table

    print_safely(ascii)
    workspace = read_inputs(paths, settings)
    print_findings(workspace)
    console().print()
    print_table(workspace.query(home_tab().files_view, Query()), "Files")
