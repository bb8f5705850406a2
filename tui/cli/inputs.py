"""Reading for a command that prints: data goes to stdout, and everything about the reading to stderr."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from parsers.core.errors import GpulensError
from parsers.core.loading.loader import Loader
from parsers.core.model.registry import kind_named, kind_names
from parsers.core.monitor import Monitor
from parsers.core.words import byte_size
from tui.cli.flags import Reading
from tui.cli.messages import say
from tui.explorer.pipe import open_pipes
from tui.text.escaping import one_line

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace

_MOST_MESSAGES = 10


def read_inputs(
    paths: Sequence[str] | None, reading: Reading, kind: str = "overview", in_full: bool = False
) -> "Workspace":
    """Raises GpulensError if a kind is asked for and nothing of it is readable. `in_full` puts no file off."""
    files, pipes = open_pipes(paths or ["."])
    wanted = None if kind == "overview" else kind
    loader = Loader(files, reading.settings, wanted, {pipe.path: pipe.shown_name for pipe in pipes})
    for name in kind_names() if in_full else ():
        loader.demand(name)
    for pipe in pipes:
        pipe.join()
        if pipe.failure:
            say(pipe.failure)
    with progress_line(loader.monitor):
        loader.refresh()

    from parsers.core.tables.workspace import Workspace

    workspace = Workspace(loader.results, reading.options)
    missing = wanted is not None and wanted not in workspace.kinds
    _say_what_happened(workspace, wanted, missing)
    if missing:
        where = ", ".join(paths or ["."])
        raise GpulensError(f"nothing in {where} for {kind}, which reads {kind_named(kind).inputs}")
    return workspace


def input_paths(workspace: "Workspace") -> list[str]:
    """What no output may replace. An earlier export that lies in a scanned folder is not among them."""
    read = [result for result in workspace.results if result.source.named or result.kind or result.status == "failed"]
    return ["/dev/stdin", *(result.source.path for result in read)]


def _say_what_happened(workspace: "Workspace", wanted: str | None, missing: bool) -> None:
    from parsers.core.loading.results import damage_message

    messages = []
    for result in workspace.results:
        if wanted and result.kind not in (None, wanted):
            if missing and result.source.named:
                messages.append(f"{result.source.name} is of the kind {result.kind}")
        elif result.status in ("partial", "failed"):
            messages.append(damage_message(result))
        elif result.detail and not result.records and (result.kind or result.source.named or missing):
            messages.append(f"{result.source.name}: {result.detail}")
    messages = list(dict.fromkeys(messages))
    for message in messages[:_MOST_MESSAGES]:
        say(message)
    if len(messages) > _MOST_MESSAGES:
        say(f"and {len(messages) - _MOST_MESSAGES:,} more files: see the view overview.files")


@contextmanager
def progress_line(monitor: Monitor) -> Iterator[None]:
    """On a terminal, and only once the work has taken a second."""
    done = threading.Event()

    def draw() -> None:
        while not done.wait(1):
            if monitor.total:
                amount = f"{byte_size(min(monitor.done, monitor.total))} of {byte_size(monitor.total)}"
                print(f"{one_line(monitor.label)}: {amount}\x1b[K", end="\r", file=sys.stderr, flush=True)
        print("\x1b[K", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=draw, daemon=True)
    if sys.stderr.isatty():
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.ident:
            thread.join()
