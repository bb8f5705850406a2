"""The child's side of workers.py: tasks come on stdin, messages go to stdout, and it ends with either pipe."""

import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress

from parsers.core import limits
from parsers.core.loading.files import read_file
from parsers.core.monitor import Monitor

_SENDING = threading.Lock()  # the thread that reads ahead reports progress too
_BYTES_WORTH_REPORTING = 64 * limits.KB


class _ReportingMonitor(Monitor):
    """A message for each small file would cost as much as reading it."""

    def advance(self, amount: int = 0) -> None:
        self.done += amount
        if self.done >= _BYTES_WORTH_REPORTING:
            unreported, self.done = self.done, 0
            _send(unreported)


class _WithoutPandas:
    """Refuses to import pandas. Arrow tries whenever it can, which would double a worker's start-up time."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError("a worker has no use for pandas")


def _send(message: object) -> None:
    with _SENDING:
        pickle.dump(message, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()


def serve() -> None:
    # Die with the parent, even in the middle of a file, and leave Ctrl+C to it.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(5)  # the keyboard and the training job come first
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000)  # decoding makes millions of objects and hardly any cycles
    monitor = _ReportingMonitor()
    with suppress(EOFError):
        while True:
            for task in pickle.load(sys.stdin.buffer):
                _send(read_file(task, monitor, on_preview=_send))
