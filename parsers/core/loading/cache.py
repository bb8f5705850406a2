"""Parsed records, kept in the user's cache folder. Whatever goes wrong here is only a miss.

An entry is one file: Arrow IPC streams, a JSON index, the index's length, and a CRC of all that. It is written
under another name and renamed, so instances can share the folder without locks.
"""

import hashlib
import os
import re
import struct
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO

import msgspec
import platformdirs
import pyarrow as pa
from isal.isal_zlib import crc32

from parsers.core import limits
from parsers.core.loading.files import Task, TaskResult
from parsers.core.loading.results import FileResult, Status
from parsers.core.readers.batch import Problem
from parsers.core.sources.source import Identity

MOST_BYTES = 2_000_000_000
_SUFFIX = ".records"
_OURS = re.compile(r"[0-9a-f]{32}\.records|tmp\w{8}\.records\.draft")
_WORD = struct.Struct("<I")
_ABANDONED_SECONDS = 3600


class _StoredResult(msgspec.Struct):
    name: str
    member: bytes | None
    size: int
    status: Status
    kind: str | None
    format: str | None
    detail: str
    records: int | None
    skipped: int | None
    problems: tuple[Problem, ...]
    deferred: bool
    spans: dict[str, tuple[int, int]]  # of each table: offset and length


class _Index(msgspec.Struct):
    version: str
    identity: Identity
    results: list[_StoredResult]


_COPIED = ("status", "kind", "format", "detail", "records", "skipped", "problems", "deferred")


def folder() -> Path:
    return Path(os.environ.get("GPULENS_CACHE_DIR") or platformdirs.user_cache_dir("gpulens"))


def entries() -> Iterator[tuple[Path, os.stat_result]]:
    """Drafts too, and nothing that gpulens did not write."""
    with suppress(OSError):
        for path in filter(lambda path: _OURS.fullmatch(path.name), folder().iterdir()):
            with suppress(OSError):
                yield path, path.stat()


def fetch(task: Task) -> TaskResult | None:
    path = _path_of(task)
    with (
        suppress(OSError, ValueError, struct.error, pa.ArrowException, msgspec.DecodeError),
        pa.OSFile(str(path)) as file,
    ):
        if path.stat().st_uid != os.getuid():
            return None
        file.seek(max(0, file.size() - 2 * _WORD.size))
        length, checksum = struct.unpack("<II", file.read())
        index = msgspec.json.decode(file.read_at(length, file.size() - 2 * _WORD.size - length), type=_Index)
        if (index.version, index.identity) != (_version(), task.source.identity):
            return None
        file.seek(0)
        content = file.read_buffer(file.size() - _WORD.size)
        if crc32(memoryview(content)) != checksum:
            return None
        with suppress(OSError):
            os.utime(path)  # the least recently used go first
        return TaskResult([_restored(stored, task, content) for stored in index.results])
    return None


def store(task: Task, outcome: TaskResult) -> None:
    # A failure may be a passing one, such as a full memory or a file system that did not answer.
    worthwhile = outcome.complete and all(result.status != "failed" for result in outcome.results)
    size = sum(table.nbytes for result in outcome.results for table in result.tables.values())
    with suppress(OSError, ValueError, pa.ArrowException):
        if worthwhile and size < MOST_BYTES and _is_settled(task):
            folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder(), suffix=f"{_SUFFIX}.draft", delete=False) as draft:
                try:
                    _write(draft, task, outcome)
                    Path(draft.name).replace(_path_of(task))
                finally:
                    Path(draft.name).unlink(missing_ok=True)


def trim() -> None:
    kept = 0
    for path, status in sorted(entries(), key=lambda entry: -entry[1].st_mtime):
        kept += status.st_size
        abandoned = path.suffix != _SUFFIX and time.time() - status.st_mtime > _ABANDONED_SECONDS
        if kept > MOST_BYTES or abandoned:
            with suppress(OSError):
                path.unlink()


def _is_settled(task: Task) -> bool:
    """The file did not change while it was read, and a change from now on would show in its times."""
    identity = Identity.of(Path(task.source.path).stat())
    tick_ns = 2 * 10**9 if identity.changed_ns % 10**9 == 0 else 2 * 10**7
    return identity == task.source.identity and abs(task.started_ns - identity.changed_ns) > tick_ns


def _write(file: IO[bytes], task: Task, outcome: TaskResult) -> None:
    results = []
    for result in outcome.results:
        spans = {}
        for name, table in result.tables.items():
            start = file.tell()
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            spans[name] = (start, file.tell() - start)
        source = result.source
        member = None if source.member is None else os.fsencode(source.member)
        copied = {field: getattr(result, field) for field in _COPIED}
        results.append(_StoredResult(source.name, member, source.identity.size, **copied, spans=spans))
    index = msgspec.json.encode(_Index(_version(), task.source.identity, results))
    file.write(index + _WORD.pack(len(index)))
    file.seek(0)
    checksum = 0
    while block := file.read(limits.MB):
        checksum = crc32(block, checksum)
    file.write(_WORD.pack(checksum))
    file.flush()


def _restored(stored: _StoredResult, task: Task, content: pa.Buffer) -> FileResult:
    source = task.source
    if stored.member is not None:
        identity = source.identity._replace(size=stored.size)
        source = replace(source, name=stored.name, identity=identity, named=False, member=os.fsdecode(stored.member))
    tables = {name: pa.ipc.open_stream(content.slice(*span)).read_all() for name, span in stored.spans.items()}
    return FileResult(source, **{field: getattr(stored, field) for field in _COPIED}, tables=tables)


def _path_of(task: Task) -> Path:
    """Without the file's identity, so that a log that keeps growing has one entry and not hundreds."""
    source = task.source
    key = ascii((source.path, source.name, source.named, task.forced_kind, task.thorough))
    return folder() / (hashlib.sha256(key.encode()).hexdigest()[:32] + _SUFFIX)


@cache
def _version() -> str:
    """Of the parsers' source, so that nobody has to remember to raise a number."""
    digest = hashlib.sha256(pa.__version__.encode())
    for module in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(module.read_bytes())
    return digest.hexdigest()
