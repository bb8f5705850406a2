"""Parsed records, kept in the user's cache folder. Whatever goes wrong here is only a miss.

An entry is an Arrow file with one row, in which each table of records is a list. The schema's metadata describes
the results that they belong to. Arrow has no checksums, so a `.crc` file beside it holds one. Both are written under
another name and renamed, so instances can share the folder without locks.
"""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import msgspec
import platformdirs
import pyarrow as pa
from isal.isal_zlib import crc32

from parsers.core import limits
from parsers.core.loading.code_hash import code_hash
from parsers.core.loading.results import FileResult, Status
from parsers.core.loading.tasks import Task, TaskReport
from parsers.core.readers.batch import Problem, Standing
from parsers.core.sources.source import Identity, Source

MOST_BYTES = 2_000_000_000

# `.records` are the entries of version 0.1, which age out like any other.
_OURS = re.compile(r"[0-9a-f]{32}\.(arrow|crc|records)|tmp\w{8}\.(arrow|records)\.draft")
_DRAFT_SUFFIX = ".arrow.draft"
_ABANDONED_DRAFT_SECONDS = 3600
_INDEX_KEY = b"gpulens"

# How far apart two changes of a file must be for its times to differ.
_SECOND_NS = 10**9
_COARSE_TICK_NS = 2 * _SECOND_NS  # on file systems that keep whole seconds
_FINE_TICK_NS = 20 * 10**6


class _StoredResult(msgspec.Struct):
    name: str
    member: bytes | None  # its name need not be UTF-8
    size: int
    tables: list[str]
    status: Status
    kind: str | None
    format: str | None
    detail: str
    records: int | None
    skipped: int | None
    problems: tuple[Problem, ...]
    deferred: bool
    may_be_a_log: bool
    by_companion: bool
    standing: Standing


class _Index(msgspec.Struct):
    version: str
    identity: Identity
    results: list[_StoredResult]


_COPIED_FIELDS = (
    "status",
    "kind",
    "format",
    "detail",
    "records",
    "skipped",
    "problems",
    "deferred",
    "may_be_a_log",
    "by_companion",
    "standing",
)


def folder() -> Path:
    return Path(os.environ.get("GPULENS_CACHE_DIR") or platformdirs.user_cache_dir("gpulens"))


def entries() -> Iterator[tuple[Path, os.stat_result]]:
    """Yields every file that gpulens wrote into the folder, and no other."""
    with suppress(OSError):
        for path in folder().iterdir():
            if _OURS.fullmatch(path.name):
                with suppress(OSError):
                    yield path, path.stat()


def fetch(task: Task) -> TaskReport | None:
    path = _path_of(task)
    with suppress(OSError, ValueError, pa.ArrowException, msgspec.DecodeError):
        content = _verified_content(path)
        if content is None:
            return None
        file = pa.ipc.open_file(content)
        index = msgspec.json.decode(file.schema.metadata[_INDEX_KEY], type=_Index)
        if index.version != _version() or index.identity != task.source.identity:
            return None
        _mark_as_used(path)
        lists = iter(file.get_batch(0).columns)
        return TaskReport([_restored(stored, task.source, lists) for stored in index.results])
    return None


def store(task: Task, report: TaskReport) -> None:
    size = sum(table.nbytes for result in report.results for table in result.tables.values())
    if report.worth_retrying or size >= MOST_BYTES:
        return
    with suppress(OSError, ValueError, pa.ArrowException):
        if _is_settled(task):
            folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(_path_of(task), _as_one_row(task, report))


def trim() -> None:
    """Deletes the least recently used files beyond the limit, and the drafts of killed processes."""
    newest_first = sorted(entries(), key=lambda entry: entry[1].st_mtime, reverse=True)
    kept_bytes = 0
    for path, status in newest_first:
        kept_bytes += status.st_size
        is_old = time.time() - status.st_mtime > _ABANDONED_DRAFT_SECONDS
        if kept_bytes > MOST_BYTES or (is_old and path.suffix == ".draft"):
            with suppress(OSError):
                path.unlink()
                _checksum_path(path).unlink()


def _path_of(task: Task) -> Path:
    """Names a task's entry. The file's identity has no part in that, so that a growing log has one entry."""
    source = task.source
    key = ascii((source.path, source.name, source.named, task.forced_kind, task.thorough))
    name = hashlib.sha256(key.encode()).hexdigest()[:32]
    return folder() / f"{name}.arrow"


def _checksum_path(path: Path) -> Path:
    return path.with_suffix(".crc")


def _version() -> str:
    return f"{code_hash()} {pa.__version__}"


def _is_settled(task: Task) -> bool:
    """Whether the file did not change while it was read, and a change from now on would show in its times."""
    identity = Identity.of(Path(task.source.path).stat())
    tick_ns = _FINE_TICK_NS if identity.changed_ns % _SECOND_NS else _COARSE_TICK_NS
    return identity == task.source.identity and abs(task.started_ns - identity.changed_ns) > tick_ns


def _verified_content(path: Path) -> pa.Buffer | None:
    """An entry's bytes, if it is this user's own and passes its checksum."""
    if path.stat().st_uid != os.getuid():
        return None
    expected = int(_checksum_path(path).read_text())
    with pa.OSFile(str(path)) as file:
        content = file.read_buffer()
    return content if crc32(memoryview(content)) == expected else None


def _mark_as_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)
        os.utime(_checksum_path(path))


def _write(path: Path, row: pa.RecordBatch) -> None:
    checksum = 0
    with _replacing(path) as file:
        with pa.ipc.new_file(file, row.schema) as writer:
            writer.write_batch(row)
        file.seek(0)
        while block := file.read(limits.MB):
            checksum = crc32(block, checksum)
    with _replacing(_checksum_path(path)) as file:
        file.write(b"%d\n" % checksum)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A draft that only this user can read, and that takes the path's place once it is whole."""
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=_DRAFT_SUFFIX, delete=False) as draft:
        try:
            yield draft
            draft.flush()
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _as_one_row(task: Task, report: TaskReport) -> pa.RecordBatch:
    lists = {}
    for number, result in enumerate(report.results):
        for name, table in result.tables.items():
            lists[f"{number}/{name}"] = _as_list(table)
    index = _Index(_version(), task.source.identity, [_stored(result) for result in report.results])
    return pa.record_batch(lists, metadata={_INDEX_KEY: msgspec.json.encode(index)})


def _as_list(table: pa.Table) -> pa.Array:
    """The table as a single value, without a copy."""
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    records = pa.StructArray.from_arrays(columns, fields=list(table.schema))
    return pa.LargeListArray.from_arrays([0, len(records)], records)


def _stored(result: FileResult) -> _StoredResult:
    source = result.source
    member = None if source.member is None else os.fsencode(source.member)
    copied = {field: getattr(result, field) for field in _COPIED_FIELDS}
    return _StoredResult(source.name, member, source.identity.size, list(result.tables), **copied)


def _restored(stored: _StoredResult, source: Source, lists: Iterator[pa.Array]) -> FileResult:
    """Makes a result again, taking its tables from the front of `lists`."""
    if stored.member is not None:
        identity = source.identity._replace(size=stored.size)
        source = replace(source, name=stored.name, identity=identity, named=False, member=os.fsdecode(stored.member))
    tables = {name: pa.Table.from_struct_array(next(lists).values) for name in stored.tables}
    copied = {field: getattr(stored, field) for field in _COPIED_FIELDS}
    return FileResult(source, tables=tables, **copied)
