"""Which readings are cached, and where: a large file has an entry, and a folder's small files share a bundle."""

import threading
from collections.abc import Sequence

import msgspec

from parsers.core import limits
from parsers.core.loading.cache import entries, storage
from parsers.core.loading.cache.bundles import Bundle
from parsers.core.loading.cache.stored_reports import StoredReport, tables_in
from parsers.core.loading.table_bytes import table_from_bytes, table_to_bytes
from parsers.core.loading.tasks import Task, TaskReport

_WORTH_AN_ENTRY = 64 * limits.KB

# How far apart two changes of a file must be for its times to differ.
_SECOND_NS = 10**9
_COARSE_TICK_NS = 2 * _SECOND_NS  # on file systems that keep whole seconds
_FINE_TICK_NS = 20 * 10**6


class _SmallReport(msgspec.Struct, array_like=True):
    report: StoredReport
    tables: list[bytes]


class ReportCache:
    """For one refresh. Without a bundle, small files are not cached."""

    def __init__(self, bundle: Bundle | None) -> None:
        self._bundle = bundle
        self._to_store: list[tuple[Task, TaskReport]] = []

    def fetch(self, task: Task) -> TaskReport | None:
        if _is_large(task):
            return entries.fetch(_entry_name(task), task)
        small = self._bundle.get(task.source.name, _state(task), _SmallReport) if self._bundle else None
        if small is None:
            return None
        return small.report.restored(task.source, map(table_from_bytes, small.tables))

    def add(self, task: Task, report: TaskReport) -> None:
        if self._bundle or _is_large(task):
            self._to_store.append((task, report))

    def store(self, names: Sequence[str]) -> None:
        """Writes what was added, while the first view is computed. `names` are all files that are still there."""
        if self._to_store:
            # Not a daemon, so that a short command still leaves its entries.
            threading.Thread(target=self._store, args=[names], name="gpulens-cache", daemon=False).start()

    def _store(self, names: Sequence[str]) -> None:
        for task, report in self._to_store:
            if _is_large(task):
                entries.store(_entry_name(task), task, report)
            elif self._bundle:
                streams = [table_to_bytes(table) for table in tables_in(report).values()]
                self._bundle.put(task.source.name, _state(task), _SmallReport(StoredReport.of(report), streams))
        if self._bundle:
            self._bundle.keep_only(names)
            self._bundle.save()
        storage.trim()


def is_settled(task: Task) -> bool:
    """Whether any change to the file since the reading began would show in its times."""
    changed_ns = task.source.identity.changed_ns
    tick_ns = _FINE_TICK_NS if changed_ns % _SECOND_NS else _COARSE_TICK_NS
    return abs(task.started_ns - changed_ns) > tick_ns


def _is_large(task: Task) -> bool:
    return task.likely_plain_size >= _WORTH_AN_ENTRY


def _entry_name(task: Task) -> str:
    """The file's identity has no part in it, so that a growing log has one entry."""
    source = task.source
    return storage.digest(source.path, source.name, source.named, task.forced_kind, task.thorough)


def _state(task: Task) -> str:
    return ascii((*task.source.identity, task.source.named, task.thorough))
