"""Reading files on a Dask cluster that sees the same file system."""

import logging
import platform
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from parsers.core.errors import GpulensError
from parsers.core.loading.code_hash import code_hash
from parsers.core.loading.files import read_file
from parsers.core.loading.results import failure
from parsers.core.loading.tasks import Task, TaskReport
from parsers.core.monitor import Monitor

_CONNECT_SECONDS = 4
_POLL_SECONDS = 0.1
_SECONDS_WITHOUT_WORKERS = 20


def read_on_cluster(tasks: Sequence[Task], address: str, monitor: Monitor) -> Iterator[tuple[Task, TaskReport]]:
    """Yields each task's report. Dask runs a dead worker's files again elsewhere; one that kills several has failed."""
    with _connect(address) as client:
        futures = client.map(_read, [_Opaque(task) for task in tasks], clients_code=code_hash(), pure=False)
        pending = dict(zip(futures, tasks, strict=True))
        last_alive = time.monotonic()
        while pending:
            monitor.advance()
            time.sleep(_POLL_SECONDS)
            finished = [future for future in pending if future.done()]
            for future in finished:
                task = pending.pop(future)
                monitor.advance(task.source.identity.size)
                yield task, _report_of(future, task, address)
            if finished or _has_workers(client):
                last_alive = time.monotonic()
            elif time.monotonic() - last_alive > _SECONDS_WITHOUT_WORKERS:
                raise GpulensError(
                    f"the Dask scheduler at {address} has had no workers for {_SECONDS_WITHOUT_WORKERS} s"
                )


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        advice = "install gpulens with its extra, as in pip install '.[cluster]'"
        raise GpulensError(f"--cluster needs Dask: {advice}") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it would write over the screen
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GpulensError(f"no Dask scheduler answers at {address}: {error}") from None


class _Opaque:
    """Hides a task from Dask, which takes dataclasses and tuples apart to look for futures in them."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _read(wrapped: _Opaque, clients_code: str) -> TaskReport:
    """Runs on a worker, whose readers may be of another version and give other records."""
    if clients_code != code_hash():
        raise GpulensError(f"the worker on {platform.node()} runs other gpulens code")
    report = read_file(replace(wrapped.task, previews=False), Monitor())
    return replace(report, scan=None)


def _has_workers(client: Any) -> bool:
    try:
        return client.status == "running" and bool(client.nthreads())
    except OSError:
        return False


def _report_of(future: Any, task: Task, address: str) -> TaskReport:
    from distributed import KilledWorker

    try:
        report: TaskReport = future.result()
    except KilledWorker:
        cause = "every Dask worker that tried to read it died. Is their memory too small?"
        return TaskReport([failure(task.source, cause)])
    except Exception as error:  # reading itself never raises, so the cluster is at fault
        raise GpulensError(
            f"the Dask cluster at {address} failed ({type(error).__name__}: {error}). "
            "Its scheduler and workers need the same gpulens as here"
        ) from None
    return report
