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
from parsers.core.sources.source import Identity, Source, printable_name

_TOOL_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "conda-meta"})
_OWN_EXPORT = re.compile(r"gpulens-.*-\d{8}-\d{6}(-\d+)?\.\w+|\.gpulens-.*\.tmp")
# Code and manuals quote log lines, which would pass for records.
_CODE = re.compile(r".*\.(py|pyi|pyc|ipynb|sh|sbatch|c|cc|cpp|cu|cuh|h|hpp|rs|go|js|ts|md|rst|html|ya?ml|toml|so)")
_NOTHING = Identity(0, 0, 0, 0)


@dataclass(frozen=True)
class Found:
    """A source, with the reason if it is not to be read."""

    source: Source
    status: Literal["skipped", "failed"] | None = None
    reason: str = ""


def discover(paths: Sequence[str], monitor: Monitor) -> list[Found]:
    """Every file once, however many paths and links lead to it. Naming a file wins over finding it."""
    walk = _Walk(monitor)
    files_first = sorted(paths, key=os.path.isdir)
    return [found for path in files_first for found in walk.visit(os.path.normpath(path))]


def reason_to_pass_over(name: str) -> str:
    """For a file in a folder or archive."""
    if _OWN_EXPORT.fullmatch(name):
        return "an export of gpulens"
    return "code or documentation; name it to read it" if _CODE.fullmatch(name) else ""


class _Walk:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._seen: set[tuple[int, int]] = set()

    def visit(self, root: str) -> Iterator[Found]:
        """Breadth first, so that a job's own logs come before a data set that would reach the limit."""
        waiting = deque([root])
        while waiting:
            path = waiting.popleft()
            self._monitor.advance()
            if len(self._seen) >= limits.FILES and path != root:
                reason = f"has more than the limit of {limits.FILES:,} files; the rest were not read. Name a subfolder"
                yield Found(_source(root, _NOTHING, named=True), "failed", reason)
                return
            try:
                yield from self._entry(path, path == root, waiting)
            except OSError as error:
                yield Found(_source(path, _NOTHING, path == root), "failed", cause_of(error))

    def _entry(self, path: str, named: bool, waiting: deque[str]) -> Iterator[Found]:
        entry = Path(path)
        status = entry.stat()
        if status.st_ino and (status.st_dev, status.st_ino) in self._seen:
            return
        self._seen.add((status.st_dev, status.st_ino or -len(self._seen)))
        if stat.S_ISDIR(status.st_mode):
            if named or not _belongs_to_a_tool(entry):
                waiting.extend(sorted(map(str, entry.iterdir()), key=_natural))
            else:
                yield Found(_source(path, _NOTHING, named), "skipped", "a hidden or tool folder; name it to read it")
        elif not stat.S_ISREG(status.st_mode):
            yield Found(_source(path, _NOTHING, named), "skipped", "not a regular file")
        else:
            reason = "" if named else reason_to_pass_over(entry.name) or _reason_if_copy(entry)
            yield Found(_source(path, Identity.of(status), named), "skipped" if reason else None, reason)


def _source(path: str, identity: Identity, named: bool) -> Source:
    return Source(printable_name(path), str(Path(path).absolute()), identity, named)


def _reason_if_copy(file: Path) -> str:
    """`gunzip -k` leaves both, which would count one trace twice. A gzip file ends with its unpacked size."""
    if file.suffix == ".gz":
        with suppress(OSError), file.open("rb") as packed:
            size = file.with_suffix("").stat().st_size
            packed.seek(-4, os.SEEK_END)
            if size and int.from_bytes(packed.read(), "little") == size % 2**32:
                return f"a packed copy of {printable_name(file.stem)}"
    return ""


def _belongs_to_a_tool(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _TOOL_FOLDERS or (folder / "pyvenv.cfg").exists()


def _natural(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)
