"""Keeps the records of some paths up to date. Opening, reloading and following are all `refresh`."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from parsers.core import limits
from parsers.core.loading.cache.bundles import Bundle
from parsers.core.loading.cache.reports import ReportCache, is_settled
from parsers.core.loading.cluster import read_on_cluster
from parsers.core.loading.files import read_appended, read_file
from parsers.core.loading.formats import with_companions
from parsers.core.loading.results import FileResult, awaited, failure, skipped
from parsers.core.loading.settings import LoadSettings
from parsers.core.loading.tasks import Preview, Readings, Task, TaskReport
from parsers.core.loading.workers import read_in_workers
from parsers.core.monitor import Monitor
from parsers.core.sources.discovery import Found, discover
from parsers.core.sources.file_names import folder_in, is_named_like_a_log
from parsers.core.sources.paths import require_existing
from parsers.core.sources.stream import HEAD_BYTES

_WORTH_WORKERS = 32 * limits.MB  # starting a worker takes about as long as reading this much
_FILES_WORTH_BUNDLES = 50  # fewer are read and judged in a moment
_LONGEST_SILENCE_NS = 24 * 3600 * 10**9  # of a running job, whose buffered output may stop within a line


@dataclass(frozen=True)
class _Loaded:
    """What is known of one path."""

    task: Task
    report: TaskReport
    provisional: bool = False  # such as a preview that a cancelled refresh left behind; the next one reads it again


class Loader:
    def __init__(
        self,
        paths: Sequence[str],
        settings: LoadSettings,
        wanted_kind: str | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """With `wanted_kind`, only that kind is sure to be read. `names` names the files that pipes are copied to."""
        self.paths: list[str] = []
        self.settings = settings
        self.monitor = Monitor()
        self.growing = False  # the files are being followed, so a half-written line is no damage
        self.retry_failures = False  # for the next refresh: a failure may have been a passing one
        self.on_progress: Callable[[], None] | None = None  # told whenever `results` has more to show
        self.while_workers_read: Callable[[Readings], None] | None = None  # told what came, and may take its time
        self._wanted_kind = wanted_kind
        self._pipe_names = names or {}
        self._demanded_kinds = {wanted_kind}
        self._loaded: dict[str, _Loaded] = {}
        self._order: list[str] = []
        for path in paths:
            self.add(path)

    @property
    def results(self) -> list[FileResult]:
        in_order = (self._loaded.get(path) for path in self._order)
        return [result for loaded in in_order if loaded for result in loaded.report.results]

    def cached_judgements(self) -> Bundle | None:
        """Where a workspace may keep what it finds in these paths."""
        return self._bundle("judgements")

    def add(self, path: str) -> None:
        require_existing(path)
        self.paths = [*self.paths, path]  # a new list, since another thread may be walking the old one

    def demand(self, kind: str) -> bool:
        """Has the next refresh read this kind's deferred files. True if there are any."""
        self._demanded_kinds.add(kind)
        return any(result.deferred and result.kind == kind for result in self.results)

    def refresh(self) -> bool:
        """Reads what is new or changed, and forgets what is gone. True if anything was."""
        pa.set_cpu_count(self.settings.workers)
        files = [self._with_pipe_name(found) for found in discover(with_companions(self.paths), self.monitor)]
        listing_changed = self._keep_only(files)
        if self.retry_failures:
            self.retry_failures = False
            self._mark_failures_for_retry()

        stale = [found for found in files if self._is_stale(found)]
        for found in stale:
            if found.status:
                self._keep_unread(found)
        self._read([self._task(found) for found in stale if not found.status])

        due = [loaded.task for loaded in self._loaded.values() if self._has_deferred_work_due(loaded)]
        self._read([replace(task, thorough=True) for task in due])
        return listing_changed or bool(stale or due)

    def _with_pipe_name(self, found: Found) -> Found:
        name = self._pipe_names.get(found.source.path)
        return replace(found, source=replace(found.source, name=name)) if name else found

    def _is_pipe(self, task: Task) -> bool:
        return task.source.path in self._pipe_names

    def _keep_only(self, files: list[Found]) -> bool:
        """Forgets every other path. True if the list of paths has changed."""
        before = self._order
        self._order = list(dict.fromkeys(found.source.path for found in files))
        self._loaded = {path: self._loaded[path] for path in self._order if path in self._loaded}
        return self._order != before

    def _mark_failures_for_retry(self) -> None:
        for path, loaded in self._loaded.items():
            if loaded.report.worth_retrying:
                without_scan = TaskReport(loaded.report.results)
                self._loaded[path] = _Loaded(loaded.task, without_scan, provisional=True)

    def _keep_unread(self, found: Found) -> None:
        if found.status == "failed":
            result = failure(found.source, found.reason)
        else:
            result = skipped(found.source, found.reason, found.may_be_a_log)
        self._loaded[found.source.path] = _Loaded(self._task(found), TaskReport([result]))

    def _task(self, found: Found) -> Task:
        previews = self.on_progress is not None
        return Task(
            found.source, self.settings.kind, self._wanted_kind, growing=self._may_grow(found), previews=previews
        )

    def _may_grow(self, found: Found) -> bool:
        """A dead job's last line, which may have the cause, would else wait for its end for ever."""
        return self.growing and time.time_ns() - found.source.identity.modified_ns < _LONGEST_SILENCE_NS

    def _is_stale(self, found: Found) -> bool:
        loaded = self._loaded.get(found.source.path)
        if loaded is None or loaded.provisional or loaded.task.source != found.source:
            return True
        if loaded.task.growing == self._may_grow(found) or not loaded.report.read_as_lines:
            return False
        # Following holds back a half-written last line, and not following reports it.
        return loaded.task.growing or any(result.problems for result in loaded.report.results)

    def _has_deferred_work_due(self, loaded: _Loaded) -> bool:
        if loaded.task.thorough:
            return False
        deferred = [result for result in loaded.report.results if result.deferred]
        return any(result.source.named or result.kind in self._demanded_kinds for result in deferred)

    def _read(self, tasks: list[Task]) -> None:
        if not tasks:
            return
        self.monitor.start("Reading", sum(task.source.identity.size for task in tasks))
        self._list_as_awaited(tasks)
        try:
            self._read_newest_first(tasks)
        except Exception:
            self._give_up_awaited()
            raise

    def _read_newest_first(self, tasks: list[Task]) -> None:
        """The newest job is the likeliest to be asked about, and so should be the first on screen."""
        cache = ReportCache(self._bundle("reports"))
        unread = []
        for task in sorted(tasks, key=lambda task: -task.source.identity.modified_ns):
            if report := self._resumed(task) or self._cached(task, cache):
                self._loaded[task.source.path] = _Loaded(task, report)
                self._tell_progress()
            else:
                unread.append(task)
        for readings in self._read_afresh(unread):
            for task, report in readings:
                self._keep_fresh(task, report, cache)
            self._tell_progress()
        cache.store([loaded.task.source.name for loaded in self._loaded.values()])

    def _list_as_awaited(self, tasks: list[Task]) -> None:
        """Their names show which jobs are not yet read in full. Only the screen needs more than the logs'."""
        for task in tasks:
            is_of_interest = self.on_progress or is_named_like_a_log(task.source.name)
            if is_of_interest and task.source.path not in self._loaded:
                self._loaded[task.source.path] = _Loaded(task, TaskReport([awaited(task.source)]), provisional=True)

    def _give_up_awaited(self) -> None:
        for path, loaded in self._loaded.items():
            if any(result.is_awaited for result in loaded.report.results):
                result = skipped(loaded.task.source, "the reading stopped before it", may_be_a_log=True)
                self._loaded[path] = replace(loaded, report=TaskReport([result]))

    def _bundle(self, purpose: str) -> Bundle | None:
        """Named files count by their folder, so that `slurm-*.out` finds its bundle again when there is a new job."""
        if not self.settings.caching or len(self._order) < _FILES_WORTH_BUNDLES:
            return None
        folders = sorted({path if Path(path).is_dir() else f"{folder_in(path)}/*" for path in self.paths})
        try:
            return Bundle(purpose, folders, Path(folders[0]).absolute(), self.settings.kind)
        except OSError:  # the working folder is gone
            return None

    def _is_cacheable(self, task: Task) -> bool:
        return self.settings.caching and not task.growing and not self._is_pipe(task)

    def _cached(self, task: Task, cache: ReportCache) -> TaskReport | None:
        report = cache.fetch(task) if self._is_cacheable(task) else None
        self.monitor.advance(task.source.identity.size if report else 0)
        return report

    def _resumed(self, task: Task) -> TaskReport | None:
        """Brings an earlier reading up to date, if the file has at most grown since."""
        loaded = self._loaded.get(task.source.path)
        if loaded is None:
            return None
        grew = task.source.grew_from(loaded.task.source)
        if grew and loaded.report.final_while_growing:
            results = [replace(result, source=task.source) for result in loaded.report.results]
            return replace(loaded.report, results=results)
        scan = loaded.report.scan
        if scan is None or not (grew or task.source == loaded.task.source):
            return None
        if not scan.recognised and scan.size < HEAD_BYTES:  # with a longer head, a FileReader may yet take it
            return None
        self.monitor.advance(scan.size)
        return read_appended(task, scan, self.monitor)

    def _read_afresh(self, tasks: list[Task]) -> Iterator[Readings]:
        if self.settings.cluster:
            # What came through a pipe is on this machine alone.
            remote = [task for task in tasks if not self._is_pipe(task)]
            tasks = [task for task in tasks if self._is_pipe(task)]
            if remote:
                yield from ([reading] for reading in read_on_cluster(remote, self.settings.cluster, self.monitor))
        if self.settings.workers > 1 and _is_worth_workers(tasks):
            for readings in read_in_workers(tasks, self.settings.workers, self.monitor, self._keep_preview):
                yield readings
                if self.while_workers_read:
                    self.while_workers_read(readings)
            return
        for task in tasks:
            yield [(task, read_file(task, self.monitor, partial(self._keep_preview, task)))]

    def _keep_fresh(self, task: Task, report: TaskReport, cache: ReportCache) -> None:
        if self._is_cacheable(task) and is_settled(task) and not report.worth_retrying:
            report = _as_lasting(report)
            cache.add(task, report)
        self._loaded[task.source.path] = _Loaded(task, report)

    def _keep_preview(self, task: Task, preview: Preview) -> None:
        self._loaded[task.source.path] = _Loaded(task, TaskReport(preview), provisional=True)
        self._tell_progress()

    def _tell_progress(self) -> None:
        if self.on_progress:
            self.on_progress()


def _is_worth_workers(tasks: list[Task]) -> bool:
    """One process must read the largest file anyway, so only the others can gain."""
    efforts = [task.effort for task in tasks]
    return sum(efforts) - max(efforts, default=0) > _WORTH_WORKERS


def _as_lasting(report: TaskReport) -> TaskReport:
    """Only records lead to anything that is worth caching."""
    if not any(result.kind for result in report.results):
        return report
    return replace(report, results=[replace(result, lasting=True) for result in report.results])
