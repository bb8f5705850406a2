"""How inputs are read, as opposed to how their records are analysed."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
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

    @cached_property
    def caching(self) -> bool:
        return self.cache and os.environ.get("GPULENS_NO_CACHE", "") in ("", "0")


def usable_cpus(groups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The fewest of what the affinity mask and each enclosing cgroup allow."""
    in_affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [_cpu_quota(folder) for folder in _enclosing_cgroups(groups, membership)]
    allowed = [cpus for cpus in (in_affinity, *quotas) if cpus is not None]
    return max(1, min(allowed, default=1))


def _enclosing_cgroups(groups: Path, membership: Path) -> set[Path]:
    folders = {groups, groups / "cpu"}
    for entry in _words(membership):  # such as `4:cpu,cpuacct:/slurm/job_12`; version 2 names no controllers
        controllers, _, path = entry.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            own = Path(path.lstrip("/"))
            folders |= {groups / controllers / folder for folder in (own, *own.parents)}
    return folders


def _cpu_quota(folder: Path) -> int | None:
    """How many CPUs a cgroup may keep busy, if it has a limit."""
    version_2 = _words(folder / "cpu.max")
    version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
    match version_2 or version_1:
        case [quota, period] if quota.isdecimal():
            return math.ceil(int(quota) / int(period))
    return None


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
