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
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module

from parsers.core import limits
from parsers.core.loading.results import failure
from parsers.core.loading.tasks import Preview, Readings, Task, TaskReport
from parsers.core.monitor import Monitor

Message = int | Preview | tuple[TaskReport, ...]  # an int counts bytes read
Inbox = queue.SimpleQueue[tuple[list[Task], Message]]  # each with the lot that it is about

_START = "from parsers.core.loading.worker_process import serve; serve()"
_POLL_SECONDS = 0.05  # how soon a cancellation is noticed
_FILES_IN_A_LOT = 50  # a message for each small file would cost as much as reading it
_SMALL_EFFORT = 256 * limits.KB
_HUGE_SHARE = 0.05  # of what each worker has to read


def read_in_workers(
    tasks: Sequence[Task], count: int, monitor: Monitor, on_preview: Callable[[Task, Preview], None]
) -> Iterator[Readings]:
    """Yields the reports as they arrive, in about the order of the tasks."""
    waiting = deque(_in_lots(tasks, count))
    inbox: Inbox = queue.SimpleQueue()
    workers = [_Worker(waiting, inbox) for _ in range(min(count, len(waiting)))]
    try:
        for worker in workers:
            worker.start()
        import_module("pandas")  # the views need it next, and until then this process only waits
        yield from _received(inbox, len(tasks), monitor, on_preview)
    finally:
        waiting.clear()
        for worker in workers:
            worker.stop()


def _in_lots(tasks: Sequence[Task], workers: int) -> Iterator[list[Task]]:
    """Files that would keep one worker busy after the others are done come first. Small files travel together."""
    huge_effort = _HUGE_SHARE * sum(task.effort for task in tasks) / workers
    huge = [task for task in tasks if task.effort > huge_effort]
    for task in sorted(huge, key=lambda task: -task.effort):
        yield [task]

    lot: list[Task] = []
    for task in tasks:
        if task.effort > huge_effort:
            continue
        if task.effort > _SMALL_EFFORT:
            yield [task]
            continue
        lot.append(task)
        if len(lot) == _FILES_IN_A_LOT:
            yield lot
            lot = []
    if lot:
        yield lot


def _received(
    inbox: Inbox, tasks: int, monitor: Monitor, on_preview: Callable[[Task, Preview], None]
) -> Iterator[Readings]:
    reports = 0
    while reports < tasks:
        monitor.advance()
        try:
            lot, message = inbox.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            continue
        if isinstance(message, int):
            monitor.advance(message)
        elif isinstance(message, tuple):
            reports += len(lot)
            yield list(zip(lot, message, strict=True))
        else:
            on_preview(lot[0], message)


class _Worker(threading.Thread):
    """Feeds tasks to one process, and replaces the process if it dies."""

    def __init__(self, waiting: deque[list[Task]], inbox: Inbox) -> None:
        super().__init__(daemon=True)
        self._waiting = waiting
        self._inbox = inbox
        self._is_stopped = False
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        while lot := self._next_lot():
            try:
                self._run(lot)
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                cause = self._cause_of_death(error)
                if len(lot) == 1:
                    report = TaskReport([failure(lot[0].source, cause)])
                    self._inbox.put((lot, (report,)))
                else:  # one by one, so that only the file that kills it fails
                    self._waiting.extendleft([task] for task in reversed(lot))
        self._reap()

    def stop(self) -> None:
        self._is_stopped = True
        if process := self._process:
            process.kill()
        self.join(timeout=1)

    def _next_lot(self) -> list[Task] | None:
        try:
            return None if self._is_stopped else self._waiting.popleft()
        except IndexError:
            return None

    def _run(self, lot: list[Task]) -> None:
        if self._process is None:
            self._process = _start_process()
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        pickle.dump(lot, process.stdin)
        process.stdin.flush()
        message = None
        while not isinstance(message, tuple):
            message = pickle.load(process.stdout)
            self._inbox.put((lot, message))

    def _cause_of_death(self, error: Exception) -> str:
        status = self._reap()
        if status is None:
            return f"no process could be started to read it ({error}). Try --jobs 1"
        how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        return f"the process reading it {how}. If memory is short, try --jobs 1"

    def _reap(self) -> int | None:
        """Ends the process, and returns its exit status if there was one."""
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(OSError), process:  # closing its pipes ends it
            pass
        return process.wait()


def _start_process() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
    )
