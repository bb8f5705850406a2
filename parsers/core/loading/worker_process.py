"""The child's side of workers.py. Tasks come on stdin, a lot at a time, and it ends with either pipe.

For each lot, stdout gets any progress and previews, and then a tuple of the reports.
"""

import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

import pyarrow as pa

from parsers.core import limits
from parsers.core.loading.files import read_file
from parsers.core.loading.table_bytes import table_from_bytes, table_to_bytes
from parsers.core.monitor import Monitor

_SENDING = threading.Lock()  # the thread that reads ahead reports progress too
_BYTES_WORTH_REPORTING = 64 * limits.KB
_SMALL_TABLE_ROWS = 10_000  # a larger one is not worth the copy that making bytes of it takes


class _ReportingMonitor(Monitor):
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


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, pa.Table) and value.num_rows <= _SMALL_TABLE_ROWS:
            return table_from_bytes, (table_to_bytes(value),)
        return NotImplemented


def _send(message: object) -> None:
    with _SENDING:
        _Pickler(sys.stdout.buffer, pickle.HIGHEST_PROTOCOL).dump(message)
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
            lot = pickle.load(sys.stdin.buffer)
            on_preview = _send if len(lot) == 1 else lambda preview: None
            _send(tuple(read_file(task, monitor, on_preview) for task in lot))
