"""Reading one source: recognise it, run its readers, and turn every failure into a row that says why."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from parsers.core import limits
from parsers.core.errors import CancelledError, UnreadableError, cause_of
from parsers.core.loading.formats import readers_for
from parsers.core.loading.previews import PreviewThrottle
from parsers.core.loading.record_scan import RecordScan
from parsers.core.loading.results import FileResult, failure, result_of_readers, skipped, unrecognised
from parsers.core.loading.tasks import OnPreview, Task, TaskReport
from parsers.core.loading.text_scan import TextScan
from parsers.core.monitor import Monitor
from parsers.core.readers.base import FileReader, NotThisFormatError, Reader, ReadJob, RecordReader, TextReader
from parsers.core.readers.batch import Batch
from parsers.core.sources.archives import is_archive, members, open_source
from parsers.core.sources.discovery import reason_to_skip
from parsers.core.sources.file_names import is_named_like_a_log, is_named_like_a_table
from parsers.core.sources.source import Source
from parsers.core.sources.stream import BLOCK_BYTES, HEAD_BYTES, Stream

INTERNAL_ERROR = "a fault in gpulens stopped the reading"
_NO_RECORD = "no record of a known format"
_EMPTY = "the file is empty"
_SUFFIXES_OF_DATA = (".json", ".gz", ".safetensors", ".pt", ".pth", ".ckpt")

_LEAST_SCORE = 0.5  # with which a FileReader takes a file unasked
_CERTAIN_SCORE = 1  # no later reader can beat it

# Without those that logs hold: NUL, which a crash leaves, the bell, backspace, white space and escape.
_BINARY_BYTES = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_TOLERATED_BINARY_BYTES = 8
_TEXT_BYTES_PER_BINARY_BYTE = 50

# A time, a logger's level or a progress bar, early in a line.
_LOGGED_LINE = re.compile(rb"(?m)(?:^|\r).{0,60}?(?:\d\d:\d\d:\d\d|\b(?:INFO|DEBUG|WARN|WARNING)\b|\d%\|)")
_FEWEST_LOGGED_LINES = 10


def read_file(task: Task, monitor: Monitor, on_preview: OnPreview = lambda preview: None) -> TaskReport:
    """Reads a file from its start. Whatever goes wrong is in the report; only cancellation raises."""

    def read() -> TaskReport:
        with open_source(task.source, monitor) as stream:
            report = _FileReading(task, stream, on_preview).report()
        return replace(report, complete=False) if stream.interrupted else report

    return _guarded(task.source, read)


def read_appended(task: Task, scan: TextScan | RecordScan, monitor: Monitor) -> TaskReport | None:
    """Goes on where the scan stopped. None if the file did not simply grow."""

    def read() -> TaskReport:
        with Path(task.source.path).open("rb") as file:
            file.seek(scan.size - len(scan.recent))
            if file.read(len(scan.recent)) != scan.recent:
                return TaskReport([])
            while block := file.read(BLOCK_BYTES):
                monitor.advance(len(block))
                scan.feed(block)
        results = scan.results(task.source, growing=task.growing)
        return TaskReport(results or [unrecognised(task.source, _NO_RECORD)], scan, read_as_lines=True)

    report = _guarded(task.source, read)
    return report if report.results else None


def _guarded(source: Source, read: Callable[[], TaskReport], reader: type[Reader] | None = None) -> TaskReport:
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
    return TaskReport([failure(source, cause, reader)])


class _FileReading:
    """Tries a file as a binary format, as an archive, as a text format that takes the whole file, and line by line."""

    def __init__(self, task: Task, stream: Stream, on_preview: OnPreview) -> None:
        self._task = task
        self._stream = stream
        self._source = stream.source
        self._asked_for = stream.source.named or task.forced_kind is not None
        self._on_preview = on_preview
        self._throttle = PreviewThrottle()
        self._file_readers: tuple[type[FileReader], ...] = readers_for(task.forced_kind, FileReader)

    def report(self) -> TaskReport:
        if not self._stream.head:
            return self._empty()
        if readers := self._binary_readers():
            return self._read_binary(readers)
        if is_archive(self._stream.head):
            return self._read_archive()
        self._stream.open_as_text()
        if not self._stream.head:  # a byte order mark alone
            return self._empty()
        if reader := self._best_file_reader(is_text=True):
            return self._read_whole(reader)
        return self._read_lines()

    def _start_over(self) -> TaskReport:
        """Reads a file that a FileReader began and gave back."""
        with open_source(self._source, self._stream.monitor) as stream:
            again = _FileReading(self._task, stream, self._on_preview)
            if is_archive(stream.head):
                return again._read_archive()
            stream.open_as_text()
            return again._read_lines()

    def _best_file_reader(self, is_text: bool) -> type[FileReader] | None:
        scores = {}
        for reader in self._file_readers:
            if reader.is_text == is_text and not reader.companion:
                score = reader.score(self._stream.head, self._source.name)
                if score >= _CERTAIN_SCORE:
                    return reader
                if score >= _LEAST_SCORE or (score > 0 and self._task.forced_kind):
                    scores[reader] = score
        return max(scores, key=scores.__getitem__, default=None)

    def _binary_readers(self) -> list[type[FileReader]]:
        """The one that wins the file, and the companions that want a part of it."""
        companions = [
            reader
            for reader in self._file_readers
            if reader.companion and reader.score(self._stream.head, self._source.name)
        ]
        best = self._best_file_reader(is_text=False)
        return [best, *companions] if best else companions

    def _read_binary(self, readers: list[type[FileReader]]) -> TaskReport:
        if logs := [reader for reader in readers if issubclass(reader, RecordReader)]:
            return _guarded(self._source, lambda: self._read_records(logs), logs[0])
        report = self._read_whole(readers[0])
        if self._source.member is not None:  # an archive would have to be unpacked again
            return report
        for companion in readers[1:]:
            with open_source(self._source, self._stream.monitor) as stream:
                more = _FileReading(self._task, stream, self._on_preview)._read_whole(companion)
            with_records = [result for result in more.results if result.records]
            report = TaskReport(report.results + with_records, complete=report.complete and more.complete)
        return report

    def _read_records(self, readers: list[type[RecordReader]]) -> TaskReport:
        scan = RecordScan(self._source.name, readers)
        for block in self._stream.read_ahead():
            scan.feed(block)
            self._offer_preview(lambda: scan.results(self._source, growing=True))
        results = scan.results(self._source, self._stream.damage, self._task.growing)
        return TaskReport(
            results or self._unrecognised(_NO_RECORD).results,
            scan if self._stream.verbatim else None,
            read_as_lines=True,
        )

    def _read_whole(self, reader: type[FileReader]) -> TaskReport:
        """Gives the file to one reader, which may give it back."""
        if self._task.wanted_kind not in (None, reader.kind()):
            return TaskReport([FileResult(self._source, "skipped", reader.kind(), reader.format)], complete=False)
        try:
            return _guarded(self._source, lambda: self._run(reader), reader)
        except NotThisFormatError as error:
            return self._unrecognised(str(error)) if error.args else self._start_over()

    def _run(self, reader: type[FileReader]) -> TaskReport:
        def results_of(batch: Batch) -> list[FileResult]:
            damage = Batch()
            if self._stream.damage:
                damage.report(None, self._stream.damage)
            return [result_of_readers(self._source, [(reader, batch)], damage)]

        def offer_preview(so_far: Callable[[], Batch]) -> None:
            self._offer_preview(lambda: results_of(so_far()))

        batch = Batch()
        reader().read(self._stream, batch, ReadJob(self._task.thorough, self._asked_for, offer_preview))
        if batch.withheld:
            return TaskReport([skipped(self._source, batch.withheld, may_be_a_log=True)])
        return TaskReport(results_of(batch), complete=not batch.rests_on_other_files)

    def _read_lines(self) -> TaskReport:
        if _looks_binary(self._stream.head):
            return self._unrecognised("a binary file of no known format")
        readers = readers_for(self._task.forced_kind, TextReader)
        scan = TextScan(self._source.name, readers, self._stream.encoding, self._asked_for)
        is_table = is_named_like_a_table(self._source.name)
        is_log = not is_table and (is_named_like_a_log(self._source.name) or _looks_logged(self._stream.head))
        for block in self._stream.read_ahead():
            scan.feed(block)
            if scan.has_records:
                self._offer_preview(lambda: scan.results(self._source, growing=True))
            elif not self._asked_for and not is_log and scan.size >= limits.SEARCH_BYTES:
                reason = f"no record in its first {limits.SEARCH_BYTES // limits.MB} MB; name it to search it all"
                return TaskReport([skipped(self._source, reason, may_be_a_log=not is_table)], final_while_growing=True)
        # Keeping the readers' state costs more than reading a small file again, if it ever grows.
        is_kept = self._stream.verbatim and (self._task.growing or scan.size >= HEAD_BYTES)
        results = scan.results(self._source, self._stream.damage, self._task.growing, is_last=not is_kept)
        return TaskReport(
            results or self._unrecognised(_NO_RECORD).results, scan if is_kept else None, read_as_lines=True
        )

    def _read_archive(self) -> TaskReport:
        if self._source.member is not None:
            return TaskReport([skipped(self._source, "an archive within an archive", may_be_a_log=True)])
        results: list[FileResult] = []
        complete = True
        for member in members(self._stream):
            report = self._read_member(member)
            results += report.results
            complete = complete and report.complete
            self._offer_preview(results.copy)
        if self._stream.damage or not results:
            results += self._unrecognised("an empty archive").results
        return TaskReport(results, complete=complete)

    def _read_member(self, member: Stream) -> TaskReport:
        if reason := reason_to_skip(Path(member.source.name).name):
            return TaskReport([skipped(member.source, reason)])
        task = replace(self._task, growing=False, previews=False)
        return _guarded(member.source, _FileReading(task, member, self._on_preview).report)

    def _empty(self) -> TaskReport:
        # Jobs leave empty logs all the time; an empty file matters if it was named or should hold data.
        should_hold_data = not self._stream.verbatim or self._source.name.endswith(_SUFFIXES_OF_DATA)
        reader = self._best_file_reader(is_text=False)
        if (self._source.named or should_hold_data or reader) and not self._task.growing:
            return TaskReport([failure(self._source, self._stream.damage or _EMPTY, reader)])
        return TaskReport([skipped(self._source, _EMPTY)])

    def _unrecognised(self, detail: str) -> TaskReport:
        """Reports the file as unrecognised or, if it is damaged, as failed: the damage may be why."""
        if self._stream.damage:
            return TaskReport([failure(self._source, self._stream.damage)])
        return TaskReport([unrecognised(self._source, detail)])

    def _offer_preview(self, results: Callable[[], Iterable[FileResult]]) -> None:
        if self._task.previews and self._throttle.allows_one():
            self._on_preview([replace(result, unfinished=True) for result in results()])


def _looks_logged(head: bytes) -> bool:
    return len(_LOGGED_LINE.findall(head)) >= _FEWEST_LOGGED_LINES


def _looks_binary(head: bytes) -> bool:
    binary_bytes = len(head) - len(head.translate(None, _BINARY_BYTES))
    other_than_nul = len(head) - head.count(b"\0")
    return binary_bytes > _TOLERATED_BINARY_BYTES + other_than_nul // _TEXT_BYTES_PER_BINARY_BYTE
