"""How inputs are read, as opposed to how their records are analysed."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from parsers.core.errors import GpulensError
from parsers.core.model.registry import kind_names

# The node is busy training.
_MOST_JOBS_UNASKED = 4


@dataclass(frozen=True)
class LoadSettings:
    kind: str | None = None  # overrides detection
    jobs: int | None = None
    cache: bool = True
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in (None, *kind_names()):
            raise GpulensError(f"there is no kind {self.kind!r}. The kinds are {', '.join(kind_names())}")
        if self.jobs is not None and self.jobs < 1:
            raise GpulensError("--jobs must be 1 or more")

    @property
    def workers(self) -> int:
        return self.jobs or min(_MOST_JOBS_UNASKED, usable_cpus())

    @property
    def caching(self) -> bool:
        return self.cache and os.environ.get("GPULENS_NO_CACHE", "") in ("", "0")


def usable_cpus(groups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The fewest of what the affinity mask and each enclosing cgroup allow."""
    allowed = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    folders = {groups, groups / "cpu"}
    for entry in _words(membership):
        _, controllers, path = [*entry.split(":", 2), "", ""][:3]
        if not controllers or "cpu" in controllers.split(","):
            own = Path(path.lstrip("/"))
            folders |= {groups / controllers / folder for folder in (own, *own.parents)}
    for folder in folders:
        quota = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdecimal():
            allowed.append(math.ceil(int(quota[0]) / int(quota[1])))
    return max(1, min(allowed))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
