"""Reading files in child processes.

`concurrent.futures` will not do: one killed worker fails every pending file, a running task cannot be stopped
or report progress, and its children import the caller's main script again.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module

from parsers.core.loading.files import Task, TaskResult
from parsers.core.loading.results import FileResult, failure
from parsers.core.monitor import Monitor

Message = int | list[FileResult] | TaskResult  # bytes read, a preview, or the end of a task

_START = "from parsers.core.loading.worker import serve; serve()"


def read_in_workers(
    tasks: Sequence[Task], count: int, monitor: Monitor
) -> Iterator[tuple[Task, list[FileResult] | TaskResult]]:
    """Previews and outcomes, as they arrive."""
    waiting = deque(sorted(tasks, key=lambda task: -task.source.identity.size))
    inbox: queue.SimpleQueue[tuple[Task, Message]] = queue.SimpleQueue()
    workers = [_Worker(waiting, inbox) for _ in range(min(count, len(tasks)))]
    try:
        for worker in workers:
            worker.start()
        import_module("pandas")  # the views need it next, and until then this process only waits
        remaining = len(tasks)
        while remaining:
            monitor.advance()
            with suppress(queue.Empty):
                task, message = inbox.get(timeout=0.05)
                if isinstance(message, int):
                    monitor.advance(message)
                else:
                    remaining -= isinstance(message, TaskResult)
                    yield task, message
    finally:
        waiting.clear()
        for worker in workers:
            worker.stop()


class _Worker(threading.Thread):
    """Feeds tasks to one process, and replaces the process if it dies."""

    def __init__(self, waiting: deque[Task], inbox: queue.SimpleQueue[tuple[Task, Message]]) -> None:
        super().__init__(daemon=True)
        self._waiting, self._inbox = waiting, inbox
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        with suppress(IndexError):
            while True:
                task = self._waiting.popleft()
                try:
                    self._run(task)
                except (OSError, EOFError, pickle.UnpicklingError) as error:
                    self._inbox.put((task, TaskResult([failure(task.source, self._cause_of_death(error))])))
        self._reap()

    def stop(self) -> None:
        if process := self._process:
            process.kill()
        self.join(timeout=1)

    def _run(self, task: Task) -> None:
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
        )
        assert process.stdin is not None
        assert process.stdout is not None
        pickle.dump(task, process.stdin)
        process.stdin.flush()
        message = None
        while not isinstance(message, TaskResult):
            message = pickle.load(process.stdout)
            self._inbox.put((task, message))

    def _cause_of_death(self, error: Exception) -> str:
        status = self._reap()
        if status is None:
            return f"no process could be started to read it ({error}). Try --jobs 1"
        how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        return f"the process reading it {how}. If memory is short, try --jobs 1"

    def _reap(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(OSError), process:  # closing its pipes ends it
            pass
        return process.wait()
