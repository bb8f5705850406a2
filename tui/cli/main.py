"""The command line: its commands, its default, and its exit codes."""

import errno
import gc
import os
import pkgutil
import signal
import sys
from importlib import import_module
from itertools import pairwise
from typing import Annotated

import typer

from parsers.core.errors import GpulensError, cause_of
from tui.cli import cache, check, compare, explore, handover, reports, tables
from tui.cli.flags import Command
from tui.cli.help import GroupedHelp
from tui.cli.messages import say, silence
from tui.cli.output import even_if_unread
from tui.text.glyphs import print_safely, terminal_lacks_unicode

app = typer.Typer(
    help="Explore the logs of GPU training and inference. `gpulens PATH...` opens them; `gpulens demo` shows how.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # boxed help takes twice as long to appear
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: dict[str, Command] = {
    "open": explore.open_paths,
    "demo": explore.demo,
    "export": tables.export,
    "show": tables.show,
    "views": tables.views,
    "check": check.check,
    "compare": compare.compare,
    "report": handover.report,
    "cache": cache.cache,
}
# Each module under reports/ is a command of that name.
_REPORTS = {
    module.name: import_module(f"{reports.__name__}.{module.name}").report
    for module in pkgutil.iter_modules(reports.__path__)
}
_USAGE_OR_INPUT_ERROR = 2
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OWN_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")

for _name, _command in (_COMMANDS | _REPORTS).items():
    app.command(_name, cls=GroupedHelp)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gpulens {version('gpulens')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main(arguments: list[str]) -> int:
    """Runs a command, `open` if none is named, and returns its exit code."""
    if not arguments or arguments[0] not in (*_COMMANDS, *_REPORTS, *_OWN_FLAGS):
        arguments = ["open", *arguments]
    try:
        code = _run_command(arguments)
        with even_if_unread():
            sys.stdout.flush()
    except GpulensError as error:
        say(str(error))
        return _USAGE_OR_INPUT_ERROR
    except OSError as error:
        if error.errno not in _NO_ROOM or error.filename:
            raise
        silence(sys.stdout)
        say(f"cannot write to stdout: {cause_of(error)}")
        return _USAGE_OR_INPUT_ERROR
    return code


def _run_command(arguments: list[str]) -> int:
    try:
        app(arguments, prog_name="gpulens")
    except SystemExit as end:
        if isinstance(end.__context__, BrokenPipeError):
            return 0  # Typer turns a closed pipe (`| head`) into 1, which here would mean that a gate failed
        return int(end.code or 0)
    return 0


def run() -> None:
    """Sets the process up, runs the command in `sys.argv`, and exits."""
    _tune_libraries()
    print_safely(ascii=terminal_lacks_unicode())
    _exit_cleanly_on_signals()
    code = main(sys.argv[1:])
    if code == _USAGE_OR_INPUT_ERROR and _names_stdin(sys.argv):
        from tui.explorer.pipe import pass_unread_stdin_on

        pass_unread_stdin_on()
    gc.freeze()  # spares the collection at exit
    sys.exit(code)


def _names_stdin(arguments: list[str]) -> bool:
    return any(word == "-" and before not in ("-o", "--output") for before, word in pairwise(arguments))


def _tune_libraries() -> None:
    # gpulens does no linear algebra, and OpenBLAS would start a thread for each of the node's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to far more memory, and here it is no faster.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Importing pandas and decoding traces make millions of objects and hardly any cycles.
    gc.set_threshold(100_000)


def _exit_cleanly_on_signals() -> None:
    """Leaves through `sys.exit`, so that drafts and temporary files are removed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(number, lambda received, _: sys.exit(128 + received))
