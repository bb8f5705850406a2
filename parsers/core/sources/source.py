"""One input."""

import os
from dataclasses import dataclass
from typing import NamedTuple


class Identity(NamedTuple):
    """A file's version. It differs whenever the content may: unlike mtime, ctime cannot be set back."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Identity":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


NO_IDENTITY = Identity(0, 0, 0, 0)  # of what is gone, or is no regular file


@dataclass(frozen=True)
class Source:
    """A file, or one member of an archive."""

    name: str  # as the user reached it: every `file` and `path` column holds this
    path: str  # absolute, for opening
    identity: Identity
    named: bool = False  # by the user, and not found in a folder
    member: str | None = None  # its name within the archive at `path`

    @property
    def is_file(self) -> bool:
        return self.identity != NO_IDENTITY

    def grew_from(self, earlier: "Source") -> bool:
        """Whether this is the same file, reached the same way, and longer."""
        same_file = self.identity.inode == earlier.identity.inode and self.named == earlier.named
        return same_file and self.identity.size > earlier.identity.size


def printable_name(path: str) -> str:
    """Spells out the bytes of a file's name that are not UTF-8, which tables and terminals need."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
