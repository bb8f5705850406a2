"""Pipes as inputs. What arrives is kept in a temporary file, which is then read and followed like any other."""

import atexit
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from parsers.core.errors import GpulensError, cause_of
from parsers.core.limits import MB
from parsers.core.sources.escapes import without_escapes

MOST_KEPT_BYTES = 16_000 * MB
_SHARE_OF_FREE_SPACE = 0.5  # the job may need the temporary folder too
_LAST_LINES = 15
_LAST_LINES_BYTES = 8192
_CLEAN_UP_SECONDS = 1
_KEEPER = Path(__file__).with_name("pipe_keeper.py")
_STDOUT, _STDERR = 1, 2


class Pipe:
    """Has a process of its own copy a pipe into the file at `path`. See pipe_keeper.py."""

    stdin_was_taken = False

    def __init__(self, name: str, descriptor: int, for_the_screen: bool) -> None:
        Pipe.stdin_was_taken |= name == "stdin"
        self.shown_name = name
        self.failure: str | None = None  # why the copy lacks the rest
        self._ended = threading.Event()
        outlet = os.dup(_STDOUT if for_the_screen else _STDERR)
        try:
            copy, self.path = tempfile.mkstemp(prefix="gpulens-")
        except OSError as error:
            _pass_through(name, descriptor, outlet, cause_of(error))
        os.close(copy)
        bound = min(MOST_KEPT_BYTES, int(shutil.disk_usage(self.path).free * _SHARE_OF_FREE_SPACE))
        its_control, self._control = os.pipe()
        arguments = (self.path, its_control, outlet, bound, "later" if for_the_screen else "now")
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", _KEEPER, *map(str, arguments)],
            stdin=descriptor,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=(its_control, outlet),
            start_new_session=True,
        )
        for handed_over in (descriptor, its_control, outlet):
            os.close(handed_over)
        atexit.register(self._leave)
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def wait(self) -> None:
        self._ended.wait()

    def last_lines(self) -> tuple[list[str], int]:
        """The last lines of the copy, and where they end."""
        with suppress(OSError), Path(self.path).open("rb") as kept:
            size = kept.seek(0, os.SEEK_END)
            start = kept.seek(max(0, size - _LAST_LINES_BYTES))
            text = without_escapes(kept.read(size - start)).decode(errors="replace")
            return text.splitlines()[-_LAST_LINES:], size
        return [], 0

    def pass_on(self, start: int) -> None:
        """Has the output from an offset on go to the terminal, and waits for its end."""
        with suppress(OSError):
            os.write(self._control, b"%d" % start)
        self._keeper.wait()

    def _listen(self) -> None:
        for line in self._keeper.stdout or ():
            if not (cause := line.decode().strip()):
                break
            folder = Path(self.path).parent
            self.failure = f"the rest of {self.shown_name} is not read, as it cannot be kept in {folder}: {cause}"
        else:
            self.failure = f"the rest of {self.shown_name} is not read: the process that read it was killed"
        self._ended.set()

    def _leave(self) -> None:
        os.close(self._control)
        if self.has_ended:
            with suppress(subprocess.TimeoutExpired):
                self._keeper.wait(_CLEAN_UP_SECONDS)


def _pass_through(name: str, descriptor: int, outlet: int, cause: str) -> NoReturn:
    """Lets the job run to its end, and then raises GpulensError."""
    _copy_to_the_end(descriptor, outlet, f"no temporary file ({cause}), so {name} only passes through")
    raise GpulensError(f"{name} was not read. Set TMPDIR to a folder with room")


def pass_unread_stdin_on() -> None:
    """Lets a piped job run to its end after a mistake in the command."""
    with suppress(OSError):
        if stat.S_ISFIFO(os.fstat(0).st_mode) and not Pipe.stdin_was_taken:
            _copy_to_the_end(os.dup(0), os.dup(_STDERR), "stdin only passes through, so that its writer lives on")


def _copy_to_the_end(descriptor: int, outlet: int, notice: str) -> None:
    os.set_blocking(descriptor, True)
    with suppress(OSError), os.fdopen(descriptor, "rb", 0) as job, os.fdopen(outlet, "wb", 0) as terminal:
        terminal.write(f"gpulens: {notice}\n".encode())
        shutil.copyfileobj(job, terminal)


def open_pipes(paths: Sequence[str], for_the_screen: bool = False) -> tuple[list[str], list[Pipe]]:
    """The paths, with `-` and pipes replaced by the files that they are copied to."""
    pipes = {}
    for path in dict.fromkeys(paths):
        descriptor = _pipe_at(path)
        if descriptor is not None:
            pipes[path] = Pipe("stdin" if path == "-" else path, descriptor, for_the_screen)
    files = [pipes[path].path if path in pipes else path for path in paths]
    return files, list(pipes.values())


def _pipe_at(path: str) -> int | None:
    if path == "-":
        if os.isatty(0):
            raise GpulensError("`-` reads a pipe, and there is none. Try: job | gpulens -")
        return os.dup(0)
    if not os.access(path, os.R_OK) or not Path(path).is_fifo():
        return None
    try:
        # A named pipe's writer may be yet to come.
        return os.dup(0) if path == "/dev/stdin" else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise GpulensError(f"{path}: {cause_of(error)}") from None
