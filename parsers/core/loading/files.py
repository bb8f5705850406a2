"""Reading one source: recognise it, run its readers, and turn every failure into a row that says why."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from parsers.core import limits
from parsers.core.errors import CancelledError, UnreadableError, cause_of
from parsers.core.loading.formats import all_readers
from parsers.core.loading.previews import PreviewThrottle
from parsers.core.loading.results import FileResult, failure, result_of_readers
from parsers.core.loading.text_scan import TextScan
from parsers.core.monitor import Monitor
from parsers.core.readers.base import FileReader, NotThisFormatError, Reader, ReadJob, TextReader
from parsers.core.readers.batch import Batch
from parsers.core.sources.archives import is_archive, members, open_source
from parsers.core.sources.discovery import reason_to_pass_over
from parsers.core.sources.source import Source
from parsers.core.sources.stream import BLOCK_BYTES, Stream

INTERNAL_ERROR = "a fault in gpulens stopped the reading"
_NO_RECORD = "no record of a known format"
_CONTROL_BYTES = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


@dataclass(frozen=True)
class Task:
    """One file to read. It can be sent to another process or machine."""

    source: Source
    forced_kind: str | None = None
    wanted_kind: str | None = None  # whole files of other kinds are named but not read
    thorough: bool = False
    growing: bool = False
    previews: bool = False
    started_ns: int = field(default_factory=time.time_ns, compare=False)


@dataclass(frozen=True)
class TaskResult:
    results: list[FileResult]  # for an archive, those of all its members
    scan: TextScan | None = None  # from which reading can go on when the file grows
    textual: bool = False
    final_while_growing: bool = False  # more text at the end would not change it
    complete: bool = True  # False if `wanted_kind` left something out, or the file system failed on the way


Preview = Callable[[list[FileResult]], None]


def read_file(task: Task, monitor: Monitor, preview: Preview = lambda results: None) -> TaskResult:
    def read() -> TaskResult:
        with open_source(task.source, monitor) as stream:
            outcome = _Reading(task, stream, preview).outcome()
        return replace(outcome, complete=False) if stream.interrupted else outcome

    return _guarded(task.source, read)


def read_appended(task: Task, scan: TextScan, monitor: Monitor) -> TaskResult | None:
    """Go on where the scan stopped. None if the file did not simply grow."""

    def read() -> TaskResult:
        with Path(task.source.path).open("rb") as file:
            file.seek(scan.size - len(scan.recent))
            if file.read(len(scan.recent)) != scan.recent:
                return TaskResult([])
            while block := file.read(BLOCK_BYTES):
                monitor.advance(len(block))
                scan.feed(block)
        results = scan.results(task.source, growing=task.growing) or [
            FileResult(task.source, "unrecognised", detail=_NO_RECORD)
        ]
        return TaskResult(results, scan, textual=True)

    outcome = _guarded(task.source, read)
    return outcome if outcome.results else None


def _guarded(source: Source, read: Callable[[], TaskResult], reader: type[Reader] | None = None) -> TaskResult:
    try:
        return read()
    except (CancelledError, NotThisFormatError):
        raise
    except UnreadableError as error:
        cause = str(error)
    except OSError as error:
        cause = cause_of(error)
    except MemoryError:
        cause = "there is not enough memory to read it"
    except Exception as error:  # one file must never stop the others
        cause = f"{INTERNAL_ERROR} ({type(error).__name__}: {error})"
    return TaskResult([failure(source, cause, reader)])


class _Reading:
    def __init__(self, task: Task, stream: Stream, preview: Preview) -> None:
        self._task, self._stream, self._source, self._preview = task, stream, stream.source, preview
        self._readers = [reader for reader in all_readers() if task.forced_kind in (None, reader.kind())]
        self._throttle = PreviewThrottle()

    def outcome(self) -> TaskResult:
        head = self._stream.head
        if not head:
            return self._empty()
        if reader := self._best_file_reader():
            try:
                return _guarded(self._source, lambda: self._read_whole(reader), reader)
            except NotThisFormatError as verdict:
                if verdict.args:
                    return self._unrecognised(str(verdict))
            with open_source(self._source, self._stream.monitor) as self._stream:
                return self._search()
        return self._search()

    def _search(self) -> TaskResult:
        head = self._stream.head
        if is_archive(head):
            if self._source.member is None:
                return self._read_archive()
            return TaskResult([FileResult(self._source, "skipped", detail="an archive within an archive")])
        # NULs alone prove nothing: a crash leaves them in text.
        if len(head) - len(head.translate(None, _CONTROL_BYTES)) > 8 + len(head.replace(b"\0", b"")) // 50:
            return self._unrecognised("a binary file of no known format")
        return self._read_text()

    def _empty(self) -> TaskResult:
        # Jobs leave empty logs all the time; an empty file matters if it was named or should hold data.
        expected = self._source.named or not self._stream.verbatim or self._source.name.endswith((".json", ".gz"))
        if expected and not self._task.growing:
            return TaskResult([failure(self._source, self._stream.damage or "the file is empty")])
        return TaskResult([FileResult(self._source, "skipped", detail="the file is empty")])

    def _unrecognised(self, detail: str) -> TaskResult:
        if self._stream.damage:
            return TaskResult([failure(self._source, self._stream.damage)])
        return TaskResult([FileResult(self._source, "unrecognised", detail=detail)])

    def _best_file_reader(self) -> type[FileReader] | None:
        scores = {
            reader: reader.score(self._stream.head, self._source.name)
            for reader in self._readers
            if issubclass(reader, FileReader)
        }
        enough = [reader for reader, score in scores.items() if score >= 0.5 or (score and self._task.forced_kind)]
        return max(enough, key=scores.__getitem__, default=None)

    def _read_whole(self, reader: type[FileReader]) -> TaskResult:
        if self._task.wanted_kind not in (None, reader.kind()):
            return TaskResult([FileResult(self._source, "skipped", reader.kind(), reader.format)], complete=False)

        def results(batch: Batch) -> list[FileResult]:
            damage = Batch()
            if self._stream.damage:
                damage.report(None, self._stream.damage)
            return [result_of_readers(self._source, [(reader, batch)], damage)]

        batch = Batch()
        job = ReadJob(self._task.thorough, lambda so_far: self._offer_preview(lambda: results(so_far())))
        reader().read(self._stream, batch, job)
        return TaskResult(results(batch))

    def _read_text(self) -> TaskResult:
        insisted = self._source.named or self._task.forced_kind
        readers = [reader for reader in self._readers if issubclass(reader, TextReader)]
        scan = TextScan(self._source.name, [reader for reader in readers if insisted or not reader.last_resort])
        for block in self._stream.read_ahead():
            scan.feed(block)
            if scan.known:
                self._offer_preview(lambda: scan.results(self._source, growing=True))
            elif not insisted and scan.size >= limits.SEARCH_BYTES:
                detail = f"no record in its first {limits.SEARCH_BYTES // limits.MB} MB; name it to search it all"
                return TaskResult([FileResult(self._source, "skipped", detail=detail)], final_while_growing=True)
        results = (
            scan.results(self._source, self._stream.damage, self._task.growing)
            or self._unrecognised(_NO_RECORD).results
        )
        return TaskResult(results, scan if self._stream.verbatim else None, textual=True)

    def _read_archive(self) -> TaskResult:
        results: list[FileResult] = []
        complete = True
        for member in members(self._stream):
            if reason := reason_to_pass_over(Path(member.source.name).name):
                results.append(FileResult(member.source, "skipped", detail=reason))
                continue
            reading = _Reading(replace(self._task, growing=False, previews=False), member, self._preview)
            outcome = _guarded(member.source, reading.outcome)
            results, complete = results + outcome.results, complete and outcome.complete
            self._offer_preview(results.copy)
        if self._stream.damage or not results:
            results += self._unrecognised("an empty archive").results
        return TaskResult(results, complete=complete)

    def _offer_preview(self, results: Callable[[], Iterable[FileResult]]) -> None:
        if self._task.previews and self._throttle.allows_one():
            self._preview([replace(result, unfinished=True) for result in results()])
