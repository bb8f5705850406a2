"""Reading for a command that prints: data goes to stdout, and everything about the reading to stderr."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from parsers.core.errors import GpulensError
from parsers.core.loading.loader import Loader
from parsers.core.loading.results import FileResult, damage_message
from parsers.core.model.registry import home_tab, kind_named, kind_names
from parsers.core.monitor import Monitor
from parsers.core.readers.batch import Problem
from parsers.core.words import byte_size, listed
from tui.cli.early_judge import EarlyJudge
from tui.cli.flags import InputSettings
from tui.cli.messages import say
from tui.explorer.pipe import open_pipes
from tui.text.escaping import one_line

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace

_MOST_MESSAGES = 10
_PROGRESS_INTERVAL_SECONDS = 1
_ERASE_TO_END_OF_LINE = "\x1b[K"


def read_inputs(
    paths: Sequence[str] | None, settings: InputSettings, kind: str | None = None, in_full: bool = False
) -> "Workspace":
    """Reads the paths, and says what could not be read. With `in_full`, no large file is deferred.

    Raises GpulensError if a kind of log is asked for, and nothing of it is readable.
    """
    paths = paths or ["."]
    wanted = kind if kind in kind_names() else None  # the home tab needs every kind
    workspace = _load(paths, settings, wanted, in_full)
    if unknown := [job for job in settings.only_jobs if job not in workspace.jobs.values()]:
        raise _no_such_job(unknown[0], list(dict.fromkeys(workspace.jobs.values())))
    results = workspace.results
    if wanted and wanted not in workspace.kinds:
        _say_about_files(results, wanted, nothing_found=True)
        raise GpulensError(f"nothing in {', '.join(paths)} for {wanted}, which reads {kind_named(wanted).inputs}")
    _say_about_files(results, wanted, nothing_found=False)
    return workspace


def _no_such_job(name: str, jobs: list[str]) -> GpulensError:
    similar = [job for job in jobs if name in job]
    hint = f"Did you mean {listed(similar)}?" if similar else f"The jobs are {listed(jobs)}"
    return GpulensError(f"there is no job {name!r}. {hint}")


def _load(paths: Sequence[str], settings: InputSettings, wanted: str | None, in_full: bool) -> "Workspace":
    files, pipes = open_pipes(paths)
    only_kind = None if settings.only_jobs else wanted  # every kind has a say in what the jobs are
    loader = Loader(files, settings.loading, only_kind, {pipe.path: pipe.shown_name for pipe in pipes})
    for kind in kind_names():
        if in_full or kind == wanted:
            loader.demand(kind)
    judge = EarlyJudge(loader, settings.options)
    if not wanted and not settings.only_jobs:
        loader.while_workers_read = judge.take
    for pipe in pipes:
        pipe.wait()
    with progress_line(loader.monitor):
        loader.refresh()
    failures = {pipe.path: pipe.failure for pipe in pipes}
    results = [_with_failure(result, failures.get(result.source.path)) for result in loader.results]

    # Only now, so that importing pandas does not hold up the start of the reading.
    from parsers.core.tables.workspace import Workspace

    cached = loader.cached_judgements()
    return Workspace(results, settings.options, judge.workspace, only_jobs=settings.only_jobs, judgements=cached)


def _with_failure(result: FileResult, cause: str | None) -> FileResult:
    if cause is None:
        return result
    problems = (Problem(None, cause), *result.problems)
    return replace(result, status="partial" if result.readable else "failed", detail=cause, problems=problems)


def _say_about_files(results: Sequence[FileResult], wanted: str | None, nothing_found: bool) -> None:
    about_each = (_message_about(result, wanted, nothing_found) for result in results)
    messages = list(dict.fromkeys(filter(None, about_each)))
    for message in messages[:_MOST_MESSAGES]:
        say(message)
    if len(messages) > _MOST_MESSAGES:
        say(f"and {len(messages) - _MOST_MESSAGES:,} more files: see the view {home_tab().files_view}")


def _message_about(result: FileResult, wanted: str | None, nothing_found: bool) -> str | None:
    """What the user should know about one file. More is said when nothing of the wanted kind was found."""
    source = result.source
    if wanted and result.kind not in (None, wanted):
        if nothing_found and source.named:
            return f"{source.name} is of the kind {result.kind}"
        return None
    if result.damaged:
        return damage_message(result)
    records_were_expected = result.kind or source.named or nothing_found
    if records_were_expected and not result.records and result.detail:
        return f"{source.name}: {result.detail}"
    return None


@contextmanager
def progress_line(monitor: Monitor) -> Iterator[None]:
    """Shows the work's progress on stderr, if that is a terminal and the work takes more than a second."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    thread = threading.Thread(target=_draw_progress, args=(monitor, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _draw_progress(monitor: Monitor, done: threading.Event) -> None:
    while not done.wait(_PROGRESS_INTERVAL_SECONDS):
        if monitor.total:
            amount = f"{byte_size(min(monitor.done, monitor.total))} of {byte_size(monitor.total)}"
            print(f"{one_line(monitor.label)}: {amount}{_ERASE_TO_END_OF_LINE}", end="\r", file=sys.stderr, flush=True)
    print(_ERASE_TO_END_OF_LINE, end="", file=sys.stderr, flush=True)
