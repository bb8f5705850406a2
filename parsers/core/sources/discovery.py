"""Walking the paths that a user names."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from parsers.core import limits
from parsers.core.errors import cause_of
from parsers.core.monitor import Monitor
from parsers.core.natural_order import naturally_sorted
from parsers.core.sources.file_names import is_event_file
from parsers.core.sources.folders import is_passed_over, may_hide_logs
from parsers.core.sources.source import NO_IDENTITY, Identity, Source, printable_name

_OWN_EXPORT = re.compile(r"gpulens-.*-\d{8}-\d{6}(-\d+)?\.\w+|\.gpulens-.*\.tmp")
# Code and manuals quote log lines, which would pass for records.
_CODE = re.compile(
    r".*\.(py|pyi|pyc|ipynb|sh|sbatch|c|cc|cpp|cu|cuh|h|hpp|rs|go|js|jsx|ts|tsx|java|lua|m|[rR]|ya?ml|toml|so|"
    r"whl|egg|jar|patch|diff|md|mdx|rst|html|tex|svg|docx|pptx)|METADATA|PKG-INFO|(?i:readme|changelog|license|notes|todo|faq)(\.txt)?"
)
_GZIP_SIZE_BYTES = 4  # a gzip file ends with the low bytes of its unpacked size


@dataclass(frozen=True)
class Found:
    """A source, with a status and a reason if it is not to be read."""

    source: Source
    status: Literal["skipped", "failed"] | None = None
    reason: str = ""
    may_be_a_log: bool = False


def discover(paths: Sequence[str], monitor: Monitor) -> list[Found]:
    """Every file once, however many paths and links lead to it. Naming a file wins over finding it."""
    walk = _FolderWalk(monitor, named={os.path.realpath(path) for path in paths})
    files_first = sorted(paths, key=os.path.isdir)
    return [found for path in files_first for found in walk.visit(os.path.normpath(path))]


def reason_to_skip(name: str) -> str:
    """Why a file of this name is not read from a folder or archive; empty if it is read."""
    if is_event_file(name):  # its name ends in a host's, which may look like any suffix
        return ""
    if _OWN_EXPORT.fullmatch(name):
        return "an export of gpulens"
    if _CODE.fullmatch(name):
        return "code or documentation; name it to read it"
    return ""


class _FolderWalk:
    def __init__(self, monitor: Monitor, named: set[str]) -> None:
        self._monitor = monitor
        self._named = named
        self._seen: set[tuple[int, int]] = set()  # devices and inodes
        self._visited = 0

    def visit(self, root: str) -> Iterator[Found]:
        """Yields the files under a path breadth first, so that a job's logs come before a large data set."""
        waiting = deque([root])
        while waiting:
            path = waiting.popleft()
            named = path == root
            self._monitor.advance()
            if self._visited >= limits.FILES and not named:
                reason = f"has more than the limit of {limits.FILES:,} files; the rest were not read. Name a subfolder"
                yield Found(_source(root, named=True), "failed", reason)
                return
            try:
                yield from self._entry(path, named, waiting)
            except OSError as error:
                yield Found(_source(path, named), "failed", cause_of(error))

    def _entry(self, path: str, named: bool, waiting: deque[str]) -> Iterator[Found]:
        status = os.stat(path)
        if not self._is_first_visit(status):
            return
        if stat.S_ISREG(status.st_mode):
            yield _file(path, named, status)
        elif not stat.S_ISDIR(status.st_mode):
            yield Found(_source(path, named), "skipped", "not a regular file")
        elif named or not is_passed_over(Path(path)) or os.path.realpath(path) in self._named:
            folder = "" if path == "." else path
            waiting.extend(os.path.join(folder, name) for name in naturally_sorted(os.listdir(path)))
        else:
            reason = "a hidden or tool folder; name it to read it"
            yield Found(_source(path, named), "skipped", reason, may_be_a_log=may_hide_logs(Path(path)))

    def _is_first_visit(self, status: os.stat_result) -> bool:
        key = (status.st_dev, status.st_ino)
        if status.st_ino and key in self._seen:  # some file systems give every file the inode 0
            return False
        self._seen.add(key)
        self._visited += 1
        return True


def _file(path: str, named: bool, status: os.stat_result) -> Found:
    source = _source(path, named, Identity.of(status))
    if named:
        return Found(source)
    reason = reason_to_skip(os.path.basename(path)) or _reason_if_copy(path)
    return Found(source, "skipped", reason) if reason else Found(source)


def _source(path: str, named: bool, identity: Identity = NO_IDENTITY) -> Source:
    return Source(printable_name(path), os.path.abspath(path), identity, named)


def _reason_if_copy(path: str) -> str:
    """Recognises `x.gz` beside its `x`. `gunzip -k` leaves both, which would count one trace twice."""
    if not path.endswith(".gz"):
        return ""
    file = Path(path)
    with suppress(OSError), file.open("rb") as packed:
        plain_size = file.with_suffix("").stat().st_size
        packed.seek(-_GZIP_SIZE_BYTES, os.SEEK_END)
        stated_size = int.from_bytes(packed.read(), "little")
        if plain_size and stated_size == plain_size % 256**_GZIP_SIZE_BYTES:
            return f"a packed copy of {printable_name(file.stem)}"
    return ""
