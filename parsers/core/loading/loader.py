"""Keeps the records of some paths up to date. Opening, reloading and following are all `refresh`."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from parsers.core import limits
from parsers.core.loading import cache
from parsers.core.loading.cluster import read_on_cluster
from parsers.core.loading.files import Task, TaskResult, read_appended, read_file
from parsers.core.loading.results import FileResult, failure
from parsers.core.loading.settings import LoadSettings
from parsers.core.loading.workers import read_in_workers
from parsers.core.monitor import Monitor
from parsers.core.sources.discovery import Found, discover
from parsers.core.sources.paths import require_existing
from parsers.core.sources.stream import HEAD_BYTES

# Starting a worker takes about as long as reading this much.
_WORTH_WORKERS = 32 * limits.MB
_WORTH_CACHING = 64 << 10
_USUAL_RATIO = 12


@dataclass(frozen=True)
class _Entry:
    task: Task
    outcome: TaskResult
    final: bool = True  # False for a preview, which a cancelled refresh may leave behind

    @property
    def failed(self) -> bool:
        return not self.outcome.complete or any(result.status == "failed" for result in self.outcome.results)


class Loader:
    def __init__(
        self,
        paths: Sequence[str],
        settings: LoadSettings,
        wanted_kind: str | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """With `wanted_kind`, only that kind is sure to be read. `names` gives some paths another name."""
        self.paths: list[str] = []
        self.settings = settings
        self.monitor = Monitor()
        self.growing = False  # the files are being followed, so a half-written line is no damage
        self.retry_failures = False  # for the next refresh: a failure may have been a passing one
        self.on_progress: Callable[[], None] | None = None  # told whenever `results` has more to show
        self._wanted_kind = wanted_kind
        self._names = names or {}
        self._demanded = {wanted_kind}
        self._entries: dict[str, _Entry] = {}
        self._order: list[str] = []
        for path in paths:
            self.add(path)

    @property
    def results(self) -> list[FileResult]:
        entries = (self._entries.get(path) for path in self._order)
        return [result for entry in entries if entry for result in entry.outcome.results]

    def add(self, path: str) -> None:
        require_existing(path)
        self.paths = [*self.paths, path]

    def demand(self, kind: str) -> bool:
        """Have the next refresh read this kind's files that are only listed. True if there are any."""
        self._demanded.add(kind)
        return any(result.deferred and result.kind == kind for result in self.results)

    def refresh(self) -> bool:
        """Read what is new or changed, and forget what is gone. True if anything was."""
        pa.set_cpu_count(self.settings.workers)
        found = [self._renamed(one) for one in discover(self.paths, self.monitor)]
        order = list(dict.fromkeys(one.source.path for one in found))
        changed, self._order = order != self._order, order
        self._entries = {path: self._entries[path] for path in order if path in self._entries}
        if self.retry_failures:
            self.retry_failures = False
            self._entries |= {
                path: _Entry(e.task, TaskResult(e.outcome.results), False)
                for path, e in self._entries.items()
                if e.failed
            }
        stale = [one for one in found if self._is_stale(one)]
        for one in stale:
            if one.status:
                result = failure(one.source, one.reason) if one.status == "failed" else None
                outcome = TaskResult([result or FileResult(one.source, "skipped", detail=one.reason)])
                self._entries[one.source.path] = _Entry(self._task(one), outcome)
        self._read([self._task(one) for one in stale if not one.status])
        put_off = [replace(entry.task, thorough=True) for entry in self._entries.values() if self._is_due(entry)]
        self._read(put_off)
        return changed or bool(stale or put_off)

    def _renamed(self, found: Found) -> Found:
        name = self._names.get(found.source.path)
        return replace(found, source=replace(found.source, name=name)) if name else found

    def _task(self, found: Found) -> Task:
        previews = self.on_progress is not None
        return Task(found.source, self.settings.kind, self._wanted_kind, growing=self.growing, previews=previews)

    def _is_stale(self, found: Found) -> bool:
        entry = self._entries.get(found.source.path)
        if entry is None or not entry.final or entry.task.source != found.source:
            return True
        # Following holds back a half-written last line, and not following reports it.
        unclean = entry.task.growing or any(result.problems for result in entry.outcome.results)
        return entry.task.growing != self.growing and unclean and entry.outcome.textual

    def _is_due(self, entry: _Entry) -> bool:
        deferred = (result for result in entry.outcome.results if result.deferred and not entry.task.thorough)
        return any(result.source.named or result.kind in self._demanded for result in deferred)

    def _read(self, tasks: list[Task]) -> None:
        if not tasks:
            return
        self.monitor.start("Reading", sum(task.source.identity.size for task in tasks))
        unread = []
        for task in tasks:
            if outcome := self._resumed(task) or self._cached(task):
                self._keep(task, outcome)
            else:
                unread.append(task)
        fresh = []
        for task, message in self._outcomes(unread):
            self._keep(task, message)
            if isinstance(message, TaskResult) and self._is_cacheable(task):
                fresh.append((task, message))
        if fresh:
            # While the first view is computed. Not a daemon, so that a short command still leaves its entries.
            threading.Thread(target=_store, args=[fresh], name="gpulens-cache", daemon=False).start()

    def _is_cacheable(self, task: Task) -> bool:
        lasting = not task.growing and task.source.path not in self._names
        return self.settings.caching and lasting and _likely_size(task) >= _WORTH_CACHING

    def _cached(self, task: Task) -> TaskResult | None:
        outcome = cache.fetch(task) if self._is_cacheable(task) else None
        self.monitor.advance(task.source.identity.size if outcome else 0)
        return outcome

    def _resumed(self, task: Task) -> TaskResult | None:
        if (entry := self._entries.get(task.source.path)) is None:
            return None
        before, now, scan = entry.task.source.identity, task.source.identity, entry.outcome.scan
        grew = before.inode == now.inode and now.size > before.size and entry.task.source.named == task.source.named
        if grew and entry.outcome.final_while_growing:
            return replace(
                entry.outcome, results=[replace(result, source=task.source) for result in entry.outcome.results]
            )
        # A format that takes a whole file may need more than its first bytes to be recognised.
        settled = scan is not None and (scan.known or scan.size >= HEAD_BYTES)
        if scan is None or not settled or not (grew or entry.task.source == task.source):
            return None
        self.monitor.advance(scan.size)
        return read_appended(task, scan, self.monitor)

    def _outcomes(self, tasks: list[Task]) -> Iterator[tuple[Task, list[FileResult] | TaskResult]]:
        if self.settings.cluster:
            # What came through a pipe is on this machine alone.
            shared = [task for task in tasks if task.source.path not in self._names]
            tasks = [task for task in tasks if task.source.path in self._names]
            if shared:
                yield from read_on_cluster(shared, self.settings.cluster, self.monitor)
        sizes = [_likely_size(task) for task in tasks]
        if self.settings.workers > 1 and sum(sizes) - max(sizes, default=0) > _WORTH_WORKERS:
            yield from read_in_workers(tasks, self.settings.workers, self.monitor)
        else:
            for task in tasks:
                yield task, read_file(task, self.monitor, lambda results, task=task: self._keep(task, results))  # type: ignore[misc]

    def _keep(self, task: Task, result: list[FileResult] | TaskResult) -> None:
        entry = (
            _Entry(task, result) if isinstance(result, TaskResult) else _Entry(task, TaskResult(result), final=False)
        )
        self._entries[task.source.path] = entry
        if self.on_progress:
            self.on_progress()


def _store(fresh: list[tuple[Task, TaskResult]]) -> None:
    for task, outcome in fresh:
        cache.store(task, outcome)
    cache.trim()


def _likely_size(task: Task) -> int:
    packed = task.source.path.endswith((".gz", ".xz", ".bz2", ".zst", ".tgz"))
    return task.source.identity.size * (_USUAL_RATIO if packed else 1)
