"""The process that reads a piped job. It outlives gpulens, since a job dies when nobody reads its output.

It runs as a script with the standard library alone: `pipe_keeper.py COPY CONTROL OUTLET BOUND WHEN`. The job's output
is its stdin, which it appends to the file COPY, up to BOUND bytes. On stdout it writes a line that says why if it can
keep no more, and an empty line when the job ends.

When gpulens closes the descriptor CONTROL, or dies, the output goes to the descriptor OUTLET, from the offset that
gpulens has written to CONTROL, if any. What cannot be kept goes there too: WHEN is `now`, or `later` if the screen
is in use. If the terminal is gone, everything goes to a file in the working folder, as with nohup.
"""

import os
import select
import signal
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

MOST_HELD_BYTES = 64 << 20  # in memory, for the terminal, while the screen is in use
_BLOCK_BYTES = 1 << 20
_JOB, _STATUS = 0, 1


class Keeper:
    def __init__(self, copy: Path, outlet: int, bound: int, screen_is_in_use: bool) -> None:
        self._copy = copy.open("r+b", buffering=0)
        self._outlet = outlet
        self._bound = bound
        self._screen_is_in_use = screen_is_in_use
        self._had_terminal = os.isatty(outlet)
        self._is_worth_saving = not stat.S_ISREG(os.fstat(_JOB).st_mode)
        self._kept = 0
        self._is_full = False
        self._is_released = False
        self._held = bytearray()
        self._saved: int | None = None  # the file that takes the terminal's place

    def take(self, block: bytes) -> None:
        unkept = self._keep(block)
        if self._is_released:
            self._pass_on(block, unkept)
        elif not self._screen_is_in_use or self._saved is not None:
            self._pass_on(unkept, unkept)
        else:
            self._held += unkept
            if len(self._held) > MOST_HELD_BYTES and not self._save():
                self._pass_held_on()  # over the screen, which is better than losing it

    def release(self, shown: int | None) -> None:
        """Takes over from gpulens, which has shown the copy up to an offset."""
        self._is_released = True
        if self._saved is not None:
            return
        terminal_is_gone = self._had_terminal and not os.isatty(self._outlet)
        start = self._kept if shown is None else shown
        if not terminal_is_gone and self._send_copy(self._outlet, start):
            self._pass_held_on()
        else:
            self._save()

    def _keep(self, block: bytes) -> bytes:
        """Appends to the copy, and gives what did not fit."""
        if self._is_full:
            return block
        room = self._bound - self._kept
        written, cause = _write(self._copy.fileno(), block[:room])
        self._kept += written
        if written < len(block):
            self._is_full = True
            _report(cause or f"it is past the limit of {self._bound / 1e9:.3g} GB")
        return block[written:]

    def _pass_held_on(self) -> None:
        held = bytes(self._held)
        self._held.clear()
        self._pass_on(held, held)

    def _pass_on(self, block: bytes, unkept: bytes) -> None:
        if self._saved is not None:
            _write(self._saved, block)
        elif _write(self._outlet, block)[1]:
            self._held += unkept
            self._save()
            self._held.clear()

    def _save(self) -> bool:
        """Starts a file with all that there is, and sends the rest there."""
        name = time.strftime(f"gpulens-pipe-%Y-%m-%dT%H%M%S-{os.getpid()}.log")
        for folder in (".", os.environ.get("HOME", ".")) if self._is_worth_saving else ():
            path = Path(folder, name)
            with suppress(OSError):
                file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                if self._send_copy(file, 0) and not _write(file, bytes(self._held))[1]:
                    self._saved = file
                    self._held.clear()
                    _write(self._outlet, f"gpulens: the job's output now goes to {path}\n".encode(errors="replace"))
                    return True
                os.close(file)
                path.unlink()
        self._is_worth_saving = False  # or each further block would copy everything again
        return False

    def _send_copy(self, descriptor: int, start: int) -> bool:
        blocks = (os.pread(self._copy.fileno(), _BLOCK_BYTES, at) for at in range(start, self._kept, _BLOCK_BYTES))
        return not any(_write(descriptor, block)[1] for block in blocks)


def _write(descriptor: int, data: bytes) -> tuple[int, str | None]:
    """How much was written, and why not all."""
    written = 0
    while written < len(data):
        try:
            written += os.write(descriptor, data[written:])
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError as error:
            return written, (error.strerror or "it cannot be written").lower()
    return written, None


def _report(line: str) -> None:
    _write(_STATUS, f"{line}\n".encode())


def _serve(keeper: Keeper, control: int) -> None:
    open_descriptors = [control, _JOB]
    while open_descriptors:
        ready, _, _ = select.select(open_descriptors, [], [])
        if control in ready:
            offset = os.read(control, _BLOCK_BYTES)
            keeper.release(int(offset) if offset else None)
            open_descriptors.remove(control)
            os.set_blocking(_JOB, False)
        # Also read on release: a named pipe that never had a writer is never ready.
        if _JOB in open_descriptors:
            with suppress(BlockingIOError):
                if block := os.read(_JOB, _BLOCK_BYTES):
                    keeper.take(block)
                else:
                    open_descriptors.remove(_JOB)
                    _report("")


def main(copy: str, control: str, outlet: str, bound: str, when: str) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # it ends when the job does
    try:
        _serve(Keeper(Path(copy), int(outlet), int(bound), screen_is_in_use=when == "later"), int(control))
    finally:
        Path(copy).unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
