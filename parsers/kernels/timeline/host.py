"""The lanes of a host: for each thread, its annotations, Python functions, operators and CUDA calls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from parsers.core.model.figures import Array, Lane
from parsers.core.model.findings import Rows, rows_of
from parsers.core.quantities import quantity
from parsers.core.words import counted
from parsers.kernels.analysis.host import Host, host_of
from parsers.kernels.analysis.intervals import depths
from parsers.kernels.analysis.traces import NS_PER_MS, events_of_track
from parsers.kernels.records import COPY, Role
from parsers.kernels.records.linking import NOT_FOUND
from parsers.kernels.timeline.placing import ANNOTATION, ON_HOST, Placing

_MOST_THREADS = 6
_DEEPER = "›"
# For each role: the lanes' label, their class, and how many levels of nesting they show.
_NESTED = {
    Role.STEP: ("steps", ANNOTATION, 1),
    Role.RANGE: ("ranges", ANNOTATION, 6),
    Role.OPERATOR: ("operators", ON_HOST, 2),
    Role.CALL: ("CUDA calls", ON_HOST, 1),
}


def host_lanes(placing: Placing) -> Iterator[Lane]:
    host = host_of(placing.data, placing.track)
    threads = _threads(host)
    for number, thread in enumerate(threads, 1):
        prefix = "host" if number == 1 else f"host {number}"
        for label, class_code, rows in _levels(host, thread, prefix):
            events = _HostEvents(placing, host, rows)
            lane = placing.lane(label, host.starts[rows], host.ends[rows], class_code, events)
            yield replace(lane, is_minor=True)


def _threads(host: Host) -> list[int]:
    """Those that mark steps, launch this GPU's work, or annotate, in that order."""
    launches = host.launches[host.launches != NOT_FOUND]
    rows = np.concatenate([host.rows(Role.STEP), launches, host.rows(Role.RANGE)])
    threads: list[int] = pd.unique(host.threads[rows])[:_MOST_THREADS].tolist()
    return threads


def _levels(host: Host, thread: int, prefix: str) -> Iterator[tuple[str, int, Array]]:
    """The label, class and events of each lane."""
    for role, (label, class_code, most_levels) in _NESTED.items():
        rows, levels = _nested(host, thread, role)
        for level in range(min(most_levels, levels.max(initial=-1) + 1)):
            yield f"{prefix} {label}{_DEEPER * level}", class_code, rows[levels == level]
    # A stack is dozens of functions deep, and the innermost says most.
    rows, levels = _nested(host, thread, Role.FRAME)
    if len(rows):
        yield f"{prefix} Python", ON_HOST, rows[np.diff(levels, append=0) <= 0]


def _nested(host: Host, thread: int, role: Role) -> tuple[Array, Array]:
    rows = host.rows(role)
    rows = rows[host.threads[rows] == thread]
    rows = rows[np.lexsort((-host.ends[rows], host.starts[rows]))]
    return rows, depths(host.starts[rows], host.ends[rows])


@dataclass(frozen=True)
class _HostEvents:
    placing: Placing
    host: Host
    own: Array  # rows of the host

    def name(self, position: int) -> str:
        return self.host.names[int(self.host.codes[self.own[position]])]

    def details(self, position: int) -> list[str]:
        kernels = self._kernels(position)
        if kernels.empty:
            return ["launches no kernel"]
        total = quantity(kernels["dur_ns"].sum() / NS_PER_MS, "ms")
        delay = quantity((kernels["start_ns"].iloc[0] - self.host.starts[self.own[position]]) / NS_PER_MS, "ms")
        return [f"launches {counted(len(kernels), 'kernel')} of {total}", f"the first starts {delay} later"]

    def rows(self, position: int) -> Rows | None:
        if self.host.roles[self.own[position]] == Role.RANGE:
            return rows_of("kernels.ranges", {"range": self.name(position)}, run=self.placing.facts["run"])
        kernels = self._kernels(position)
        return None if kernels.empty else self.placing.row_that_starts("kernels.calls", kernels["start_ns"].iloc[0])

    def _kernels(self, position: int) -> pd.DataFrame:
        """Those launched during it: by any thread for an annotation, and else by its own."""
        host, row = self.host, self.own[position]
        launched = (host.launch_times >= host.starts[row]) & (host.launch_times <= host.ends[row])
        if host.roles[row] not in (Role.STEP, Role.RANGE):
            launched &= host.threads[host.launches] == host.threads[row]
        events = events_of_track(self.placing.data, self.placing.track)
        return events.take(np.flatnonzero(launched & (events["class_code"] != COPY)))
