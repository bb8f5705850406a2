"""The last step of every reader: one track's events are checked, put in order and added."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.words import counted
from parsers.kernels import limits
from parsers.kernels.records import COMM, COMPUTE, COPY, EVENTS, TRACKS
from parsers.kernels.records.names import COMMUNICATION

NO_TIME = np.iinfo(np.int64).min
_HOUR_NS = 3600 * 10**9


@dataclass(frozen=True)
class Owner:
    rank: int | None = None
    device: int | None = None
    world_size: int | None = None
    host: str | None = None
    gpu: str | None = None


@dataclass(frozen=True)
class Work:
    """A track's GPU events as columns, in any order."""

    names: pa.DictionaryArray
    is_copy: Array
    dur_ns: Array
    start_ns: Array | None  # int64, with NO_TIME where it is unreadable; None in a format without times
    streams: Array  # negative where unknown
    details: Mapping[str, pa.Array]  # further fields of EVENTS
    base_ns: int = 0  # the Unix time of start 0
    steps: Sequence[int] = ()
    intact: bool = False

    def only(self, chosen: Array) -> "Work":
        starts = None if self.start_ns is None else self.start_ns[chosen]
        details = {field: values.filter(chosen) for field, values in self.details.items()}
        columns = {name: getattr(self, name)[chosen] for name in ("is_copy", "dur_ns", "streams")}
        return replace(self, names=self.names.filter(chosen), start_ns=starts, details=details, **columns)


def known(values: Array) -> pa.Array:
    """Ids, with the negative ones as nulls."""
    return pa.array(values, mask=values < 0)


def durations_ns(microseconds: Array) -> Array:
    durations: Array = np.round(np.clip(microseconds, -1, 1e18) * 1000)
    return durations


def is_communication(names: pa.DictionaryArray) -> Array:
    matches = pc.match_substring_regex(names.dictionary, COMMUNICATION).take(names.indices)
    mask: Array = matches.to_numpy(zero_copy_only=False)
    return mask


def add_track(batch: Batch, owner: Owner, work: Work) -> None:
    rows = np.flatnonzero(_possible_durations(batch, work))
    starts, origin = np.full(len(rows), np.nan), None
    if work.start_ns is not None:
        timed = _possible_starts(work.start_ns[rows], work.streams[rows])
        if not timed.all():
            problem = f"no possible start time for {counted(int((~timed).sum()), 'GPU event')}"
            batch.report(None, f"{problem}: counted in totals, but not in spans", work.names[rows[~timed][0]].as_py())
        if timed.any():
            first = int(work.start_ns[rows[timed]].min())
            starts[timed] = work.start_ns[rows[timed]] - first
            origin = first + work.base_ns if abs(first + work.base_ns) < 2**63 else first
        order = np.argsort(starts, kind="stable")
        rows, starts = rows[order], starts[order]
    categories = np.select([work.is_copy, is_communication(work.names)], [COPY, COMM], COMPUTE)[rows]
    intact = work.intact and np.count_nonzero(~np.isnan(starts)) == len(work.names)
    batch.add(TRACKS, **asdict(owner), origin_ns=origin, steps=[work.steps], intact=intact, events=len(rows))
    batch.add(
        EVENTS,
        name=work.names.take(rows),
        category=categories,
        stream=known(work.streams[rows]),
        start_ns=starts,
        dur_ns=work.dur_ns[rows].astype(float),
        **{field: values.take(rows) for field, values in work.details.items()},
    )
    batch.records += int(np.count_nonzero(categories != COPY))


def _possible_durations(batch: Batch, work: Work) -> Array:
    possible = (work.dur_ns >= 0) & (work.dur_ns <= limits.DURATION_HOURS * _HOUR_NS)
    if len(wrong := np.flatnonzero(~possible)):
        batch.skipped += int(np.count_nonzero(~work.is_copy[wrong]))
        cause = f"a duration that is missing, negative or over the limit of {limits.DURATION_HOURS} hours"
        batch.report(None, f"{counted(len(wrong), 'GPU event')} left out for {cause}", work.names[wrong[0]].as_py())
    return possible


def _possible_starts(starts: Array, streams: Array) -> Array:
    """The profiler writes 0 for a time that it lost, but a trace may also truly begin at 0."""
    zero = starts == 0
    possible: Array = ~zero & (starts != NO_TIME)
    if possible.any():
        times = starts.astype(float)
        possible &= (
            np.abs(times - np.quantile(times[possible], 0.5, method="lower")) <= limits.SPAN_DAYS * 24 * _HOUR_NS
        )
    one_on_each_stream = len(np.unique(streams[zero])) == np.count_nonzero(zero)
    if one_on_each_stream and (not possible.any() or starts[possible].min() < _HOUR_NS):
        possible |= zero
    return possible
