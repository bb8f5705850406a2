"""One track's host: what its process did on the CPU, on the track's own clock."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.tables.data import Data
from parsers.kernels.analysis.intervals import Cover
from parsers.kernels.analysis.traces import events_of_track, tracks_of, with_fields
from parsers.kernels.records import HOST, Role
from parsers.kernels.records.linking import NOT_FOUND, values_at
from parsers.kernels.records.tracks import NO_TIME


@dataclass(frozen=True)
class Host:
    names: list[str]  # the distinct ones
    # For each event of the host. Its end is NaN unless both of its times are known.
    codes: Array  # into `names`
    roles: Array
    threads: Array
    starts: Array
    ends: Array
    # For each of the track's GPU events.
    launches: Array  # the host's event, or NOT_FOUND

    @property
    def launch_times(self) -> Array:
        return values_at(self.starts, self.launches, np.nan)

    @property
    def has_python_stacks(self) -> bool:
        return bool((self.roles == Role.FRAME).any())

    def rows(self, *roles: Role) -> Array:
        return np.flatnonzero(np.isin(self.roles, roles) & (self.ends >= self.starts))

    def named_like(self, pattern: re.Pattern[str], rows: Array) -> Array:
        """Those of the rows whose name has the pattern."""
        matches = np.zeros(len(self.names), bool)
        for code in pd.unique(self.codes[rows]):
            matches[code] = bool(pattern.search(self.names[code]))
        found: Array = rows[matches[self.codes[rows]]]
        return found

    def names_at(self, rows: Array) -> Array:
        """None where the row is NOT_FOUND."""
        names: Array = np.array([*self.names, None], object)[values_at(self.codes, rows, NOT_FOUND)]
        return names

    def cover(self, rows: Array) -> Cover:
        return Cover.of(self.starts[rows], self.ends[rows])


def host_of(data: Data, track: int) -> Host:
    """It is not kept, since the hosts of all tracks together may be several times their GPU events."""
    data.monitor.advance()
    tracks = tracks_of(data)
    table = data.derived(_tables).get(tracks["file"][track], HOST.schema.empty_table())
    table = table.slice(tracks["host_first"][track], tracks["host_events"][track])
    names = table["name"].combine_chunks()
    raw_starts = table["start_ns"].to_numpy()
    starts = np.where(raw_starts == NO_TIME, np.nan, raw_starts - tracks["host_origin_ns"][track])
    durations = table["dur_ns"].to_numpy()
    return Host(
        names=names.dictionary.to_pylist(),
        codes=names.indices.to_numpy().astype(np.int32),
        roles=table["role"].to_numpy(),
        threads=table["thread"].to_numpy(),
        starts=starts,
        ends=np.where(durations >= 0, starts + durations, np.nan),
        launches=with_fields(data, events_of_track(data, track), "launch")["launch"].to_numpy(int, na_value=NOT_FOUND),
    )


def _tables(data: Data) -> dict[str, pa.Table]:
    return {result.source.name: result.tables[HOST.name] for result in data.results if HOST.name in result.tables}
