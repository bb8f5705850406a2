"""One file to read, and what came of it. Both can be sent to another process or machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from parsers.core import limits
from parsers.core.loading.record_scan import RecordScan
from parsers.core.loading.results import FileResult
from parsers.core.loading.text_scan import TextScan
from parsers.core.sources.source import Source

_FILES_OWN_COST = 64 * limits.KB  # opening and recognising one takes about as long as reading this much
_PACKED_SUFFIXES = (".gz", ".xz", ".bz2", ".zst", ".tgz")
_USUAL_PACKING_RATIO = 12


@dataclass(frozen=True)
class Task:
    source: Source
    forced_kind: str | None = None  # by --kind: no other kind's readers are tried
    wanted_kind: str | None = None  # whole files of other kinds are named but not read
    thorough: bool = False  # no work may be deferred
    growing: bool = False  # a half-written last line is no damage
    previews: bool = False
    started_ns: int = field(default_factory=time.time_ns, compare=False)

    @property
    def likely_plain_size(self) -> int:
        size = self.source.identity.size
        return size * _USUAL_PACKING_RATIO if self.source.path.endswith(_PACKED_SUFFIXES) else size

    @property
    def effort(self) -> int:
        """About how long it takes, in bytes to read."""
        return self.likely_plain_size + _FILES_OWN_COST


@dataclass(frozen=True)
class TaskReport:
    results: list[FileResult]  # one for each kind that the file feeds; for an archive, those of all its members
    scan: TextScan | RecordScan | None = None  # from which reading can go on when the file grows
    read_as_lines: bool = False
    final_while_growing: bool = False  # more text at the end would not change it
    # False if `wanted_kind` left something out, the file system failed on the way, or another file had a say.
    complete: bool = True

    @property
    def worth_retrying(self) -> bool:
        """A failure may be a passing one, such as a full memory or a file system that did not answer."""
        return not self.complete or any(result.status == "failed" for result in self.results)


Readings = list[tuple[Task, TaskReport]]  # that ended together
Preview = list[FileResult]  # of a file that is still being read
OnPreview = Callable[[Preview], None]
