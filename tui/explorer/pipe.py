"""Pipes as inputs. What arrives is kept in a temporary file, which is then read and followed like any other."""

import atexit
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from parsers.core.errors import GpulensError, cause_of
from parsers.core.sources.escapes import without_escapes

_BLOCK_BYTES = 1 << 20
_LAST_LINES = 15
_LAST_LINES_BYTES = 8192


class Pipe(threading.Thread):
    """Copies a pipe into the file at `path`, from the moment that it is made."""

    def __init__(self, name: str, descriptor: int | None) -> None:
        """A named pipe has no descriptor yet: opening it waits for its writer."""
        super().__init__(daemon=True)
        self.shown_name = name
        self.failure: str | None = None
        self._descriptor = descriptor
        self._sink, self.path = tempfile.mkstemp(prefix="gpulens-")
        atexit.register(Path(self.path).unlink, missing_ok=True)
        self.start()

    def run(self) -> None:
        try:
            source = os.open(self.shown_name, os.O_RDONLY) if self._descriptor is None else self._descriptor
            while block := os.read(source, _BLOCK_BYTES):
                self._keep(block)
        except OSError as error:
            self.failure = f"{self.shown_name}: {cause_of(error)}"

    def last_lines(self) -> list[str]:
        with suppress(OSError), Path(self.path).open("rb") as kept:
            size = kept.seek(0, os.SEEK_END)
            kept.seek(max(0, size - _LAST_LINES_BYTES))
            text = without_escapes(kept.read()).decode(errors="replace")
            return text.splitlines()[-_LAST_LINES:]
        return []

    def pass_on(self) -> None:
        """Copies the rest to stdout until the writer ends. Closing the pipe instead would kill the writer."""
        self._sink = sys.stdout.fileno()
        Path(self.path).unlink(missing_ok=True)
        self.join()

    def _keep(self, block: bytes) -> None:
        # Whatever happens, go on reading: a full disk or a lost terminal here must not block the job.
        try:
            while block and not self.failure:
                written = os.write(self._sink, block)
                block = block[written:]
        except OSError as error:
            self.failure = f"the rest of {self.shown_name} could not be kept: {cause_of(error)}"


def open_pipes(paths: Sequence[str]) -> tuple[list[str], list[Pipe]]:
    """The paths, with `-` and pipes replaced by the files that they are copied to."""
    pipes = {}
    for path in dict.fromkeys(paths):
        if pipe := _pipe_at(path):
            pipes[path] = pipe
    files = [pipes[path].path if path in pipes else path for path in paths]
    return files, list(pipes.values())


def _pipe_at(path: str) -> Pipe | None:
    if path == "-":
        if os.isatty(0):
            raise GpulensError("`-` reads a pipe, and there is none. Try: job | gpulens -")
        return Pipe("stdin", os.dup(0))
    with suppress(OSError):
        if stat.S_ISFIFO(Path(path).stat().st_mode):
            descriptor = os.dup(0) if path == "/dev/stdin" else None
            return Pipe(path, descriptor)
    return None
