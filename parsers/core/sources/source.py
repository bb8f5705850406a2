"""One input."""

import os
from dataclasses import dataclass
from typing import NamedTuple


class Identity(NamedTuple):
    """Differs whenever the content may: unlike mtime, ctime cannot be set back."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Identity":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@dataclass(frozen=True)
class Source:
    """A file, or one member of an archive."""

    name: str  # as the user reached it: every `file` and `path` column holds this
    path: str  # absolute, for opening
    identity: Identity
    named: bool = False  # by the user, and not found in a folder
    member: str | None = None


def printable_name(path: str) -> str:
    """File names need not be UTF-8, but tables and terminals must."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
