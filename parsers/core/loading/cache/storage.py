"""The cache's files. Each has a checksum beside it, and is renamed into place, so no lock is needed."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import platformdirs
import pyarrow as pa
from isal.isal_zlib import crc32

from parsers.core import limits
from parsers.core.loading.code_hash import code_hash

MOST_BYTES = 2_000_000_000
FAILURES = (OSError, ValueError, pa.ArrowException, msgspec.MsgspecError)  # each is only a miss

# `.records` are the entries of version 0.1, which age out like any other.
_OURS = re.compile(r"[0-9a-f]{32}\.(arrow|bundle|crc|records)|tmp\w{8}\.(arrow|records)\.draft")
_DRAFT_SUFFIX = ".arrow.draft"
_ABANDONED_DRAFT_SECONDS = 3600
_CHECKED_BYTES = 256 * limits.KB  # at a time


def folder() -> Path:
    return Path(os.environ.get("GPULENS_CACHE_DIR") or platformdirs.user_cache_dir("gpulens"))


def entries() -> Iterator[tuple[Path, os.stat_result]]:
    """Yields every file that gpulens wrote into the folder, and no other."""
    with suppress(OSError):
        for path in folder().iterdir():
            if _OURS.fullmatch(path.name):
                with suppress(OSError):
                    yield path, path.stat()


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def version() -> str:
    return f"{code_hash()} {pa.__version__}"


def read(name: str) -> pa.Buffer:
    """A file's bytes. Raises one of FAILURES unless it is this user's own and passes its checksum."""
    path = folder() / name
    if path.stat().st_uid != os.getuid():
        raise ValueError("another user's")
    expected = int(_checksum_path(path).read_text())
    with pa.OSFile(str(path)) as file:
        content = file.read_buffer()
    if crc32(memoryview(content)) != expected:
        raise ValueError("corrupt")
    _mark_as_used(path)
    return content


@contextmanager
def writing(name: str) -> Iterator[Path]:
    """Gives a path to write to."""
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder() / name
    checksum = 0
    with _replacing(path) as draft:
        yield draft
        with draft.open("rb") as file:
            while block := file.read(_CHECKED_BYTES):
                checksum = crc32(block, checksum)
    with _replacing(_checksum_path(path)) as draft:
        draft.write_text(f"{checksum}\n")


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


def _checksum_path(path: Path) -> Path:
    return path.with_suffix(".crc")


def _mark_as_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)
        os.utime(_checksum_path(path))


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A draft that only this user can read, and that takes the path's place once it is whole."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=_DRAFT_SUFFIX)
    os.close(descriptor)
    draft = Path(name)
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
