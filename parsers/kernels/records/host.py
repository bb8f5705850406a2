"""What a process did on the CPU, as every reader hands it over."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.kernels.records import HOST, Role
from parsers.kernels.records.linking import NOT_FOUND, enclosing_ranges, values_at

_THREAD_MASK = 2**31 - 1  # the low bits of an id tell a process's threads apart


class HostRows(NamedTuple):
    """Where a process's events lie among its file's rows of HOST."""

    first: int = 0
    length: int = 0


@dataclass(frozen=True, kw_only=True)
class HostEvents:
    """Columns, in any order."""

    names: pa.DictionaryArray
    roles: Array
    threads: Array
    start_ns: Array  # int64, on the clock of the GPU events
    dur_ns: Array

    def operators_around(self, launches: Array) -> Array:
        """For rows that launch GPU work, the row of the innermost operator around each."""
        operators = np.flatnonzero(self.roles == Role.OPERATOR)
        if not len(operators):
            return np.full(len(launches), NOT_FOUND)
        starts = self.start_ns.astype(float)
        enclosing = enclosing_ranges(
            times=values_at(starts, launches, np.nan),
            threads=values_at(self.threads, launches, NOT_FOUND),
            starts=starts[operators],
            ends=starts[operators] + self.dur_ns[operators],
            range_threads=self.threads[operators],
        )
        return values_at(operators, enclosing, NOT_FOUND)


def add_host(batch: Batch, host: HostEvents) -> HostRows:
    """Adds them once, however many GPUs the process drives."""
    first = batch.count(HOST)
    batch.add(
        HOST,
        name=host.names,
        role=host.roles.astype(np.int8, copy=False),
        thread=(host.threads & _THREAD_MASK).astype(np.int32),
        start_ns=host.start_ns,
        dur_ns=host.dur_ns,
    )
    return HostRows(first, len(host.roles))
