"""Reading files on a Dask cluster that sees the same file system."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from parsers.core.errors import GpulensError
from parsers.core.loading.files import Task, TaskResult, read_file
from parsers.core.loading.results import failure
from parsers.core.monitor import Monitor

_CONNECT_SECONDS = 4
_POLL_SECONDS = 0.1
_SECONDS_WITHOUT_WORKERS = 20


def read_on_cluster(tasks: Sequence[Task], address: str, monitor: Monitor) -> Iterator[tuple[Task, TaskResult]]:
    """Dask runs a dead worker's files again elsewhere; a file that kills several becomes a problem of its own."""
    try:
        import distributed
    except ImportError:
        raise GpulensError(
            "--cluster needs Dask: install gpulens with its extra, as in pip install '.[cluster]'"
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it would write over the screen
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GpulensError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        pending = dict(zip(client.map(_read, [_Opaque(task) for task in tasks], pure=False), tasks, strict=True))
        last_alive = time.monotonic()
        while pending:
            monitor.advance()
            time.sleep(_POLL_SECONDS)
            finished = [future for future in pending if future.done()]
            for future in finished:
                task = pending.pop(future)
                monitor.advance(task.source.identity.size)
                yield task, _outcome(future, task, address)
            if finished or _has_workers(client):
                last_alive = time.monotonic()
            elif time.monotonic() - last_alive > _SECONDS_WITHOUT_WORKERS:
                raise GpulensError(
                    f"the Dask scheduler at {address} has had no workers for {_SECONDS_WITHOUT_WORKERS} s"
                )


class _Opaque:
    """Dask takes dataclasses and tuples apart to look for futures in them."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _read(wrapped: _Opaque) -> TaskResult:
    return replace(read_file(replace(wrapped.task, previews=False), Monitor()), scan=None)


def _has_workers(client: Any) -> bool:
    try:
        return client.status == "running" and bool(client.nthreads())
    except OSError:
        return False


def _outcome(future: Any, task: Task, address: str) -> TaskResult:
    from distributed import KilledWorker

    try:
        outcome: TaskResult = future.result()
    except KilledWorker:
        return TaskResult(
            [failure(task.source, "every Dask worker that tried to read it died. Is their memory too small?")]
        )
    except Exception as error:  # reading itself never raises, so the cluster is at fault
        raise GpulensError(
            f"the Dask cluster at {address} failed ({type(error).__name__}: {error}). "
            "Its scheduler and workers need the same gpulens as here"
        ) from None
    return outcome
