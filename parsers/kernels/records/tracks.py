"""The last step of every reader: one track's events are checked, put in order and added to the batch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.words import counted
from parsers.kernels import limits
from parsers.kernels.records import COMM, COMPUTE, COPY, EVENTS, TRACKS
from parsers.kernels.records.communication import communicates
from parsers.kernels.records.host import HostRows
from parsers.kernels.records.overruns import overruns

NO_TIME = np.iinfo(np.int64).min
_HOUR_NS = 3600 * 10**9
_DAY_NS = 24 * _HOUR_NS


@dataclass(frozen=True)
class TrackOwner:
    rank: int | None = None
    device: int | None = None
    world_size: int | None = None
    host: str | None = None
    gpu: str | None = None
    is_merged: bool = False


@dataclass(frozen=True, kw_only=True)
class TrackEvents:
    """A track's GPU events as columns, in any order."""

    names: pa.DictionaryArray
    is_copy: Array
    dur_ns: Array
    start_ns: Array | None  # int64, with NO_TIME where it is unreadable; None in a format without times
    # These ids are negative where unknown.
    devices: Array
    streams: Array
    launches: Array
    details: Mapping[str, pa.Array] = field(default_factory=dict)  # further fields of EVENTS
    base_ns: int = 0  # the Unix time of start 0
    steps: Sequence[int] = ()  # the numbers of all marked steps
    host: HostRows = field(default_factory=HostRows)
    intact: bool = False  # the reader lost no event

    def only(self, mask: Array) -> "TrackEvents":
        return replace(
            self,
            names=self.names.filter(mask),
            is_copy=self.is_copy[mask],
            dur_ns=self.dur_ns[mask],
            start_ns=None if self.start_ns is None else self.start_ns[mask],
            devices=self.devices[mask],
            streams=self.streams[mask],
            launches=self.launches[mask],
            details={name: values.filter(mask) for name, values in self.details.items()},
        )


def ids_or_nulls(ids: Array) -> pa.Array:
    """Turns negative ids, which mean unknown, into nulls."""
    return pa.array(ids, mask=ids < 0)


def device_or_none(device: int) -> int | None:
    """The device's number, unless it is unknown or too large for its field."""
    return device if 0 <= device < 2**31 else None


def durations_ns(microseconds: Array) -> Array:
    """Converts to whole nanoseconds. An impossible duration stays impossible, but cannot overflow."""
    durations: Array = np.round(np.clip(microseconds, -1, 1e18) * 1000)
    return durations


def add_track(batch: Batch, owner: TrackOwner, events: TrackEvents) -> None:
    rows = _rows_with_a_duration(batch, events)
    starts, first = _starts_and_first(batch, events, rows)
    if events.start_ns is not None:
        kept = np.flatnonzero(~_overrun_their_streams(batch, events, rows, starts))
        order = kept[np.argsort(starts[kept], kind="stable")]
        rows, starts = rows[order], starts[order]
    is_communication = communicates(events.names, events.details.get("issuer"), events.details.get("op"))
    class_codes = np.select([events.is_copy, is_communication], [COPY, COMM], COMPUTE)[rows]
    all_have_times = np.count_nonzero(~np.isnan(starts)) == len(events.names)

    batch.add(
        TRACKS,
        **asdict(owner),
        origin_ns=None if first is None else _origin(first, events.base_ns),
        steps=[events.steps],
        intact=events.intact and all_have_times,
        events=len(rows),
        host_first=events.host.first,
        host_events=events.host.length,
        host_origin_ns=first or 0,
    )
    batch.add(
        EVENTS,
        name=events.names.take(rows),
        class_code=class_codes,
        stream=ids_or_nulls(events.streams[rows]),
        start_ns=starts,
        dur_ns=events.dur_ns[rows].astype(float),
        **{name: values.take(rows) for name, values in events.details.items()},
    )
    batch.records += int(np.count_nonzero(class_codes != COPY))


def _rows_with_a_duration(batch: Batch, events: TrackEvents) -> Array:
    """The rows whose duration is possible. The others are reported."""
    possible = (events.dur_ns >= 0) & (events.dur_ns <= limits.DURATION_HOURS * _HOUR_NS)
    cause = f"a duration that is missing, negative or over the limit of {limits.DURATION_HOURS} hours"
    _report_left_out(batch, events, np.flatnonzero(~possible), cause)
    return np.flatnonzero(possible)


def _overrun_their_streams(batch: Batch, events: TrackEvents, rows: Array, starts: Array) -> Array:
    """Marks and reports those of the rows that outlast later work of their own stream."""
    wrong = overruns(starts, events.dur_ns[rows], events.devices[rows], events.streams[rows], events.launches[rows])
    _report_left_out(batch, events, rows[wrong], "an impossible duration, which runs over later work of its stream")
    return wrong


def _report_left_out(batch: Batch, events: TrackEvents, rows: Array, cause: str) -> None:
    if len(rows):
        batch.skipped += int(np.count_nonzero(~events.is_copy[rows]))
        example = events.names[rows[0]].as_py()
        batch.report(None, f"{counted(len(rows), 'GPU event')} left out for {cause}", example)


def _starts_and_first(batch: Batch, events: TrackEvents, rows: Array) -> tuple[Array, int | None]:
    """The rows' starts, counted from the first of them, and the time of that one. An impossible start is NaN."""
    starts = np.full(len(rows), np.nan)
    if events.start_ns is None:
        return starts, None
    possible = _is_possible_start(events.start_ns[rows], events.streams[rows])
    wrong = rows[~possible]
    if len(wrong):
        problem = f"no possible start time for {counted(len(wrong), 'GPU event')}: counted in totals, but not in spans"
        batch.report(None, problem, events.names[wrong[0]].as_py())
    if not possible.any():
        return starts, None

    times = events.start_ns[rows[possible]]
    first = int(times.min())
    starts[possible] = times - first
    return starts, first


def _origin(first_ns: int, base_ns: int) -> int:
    origin = first_ns + base_ns
    fits_its_field = abs(origin) < 2**63
    return origin if fits_its_field else first_ns


def _is_possible_start(starts: Array, streams: Array) -> Array:
    is_zero = starts == 0
    possible: Array = ~is_zero & (starts != NO_TIME)
    if possible.any():
        times = starts.astype(float)
        median = np.quantile(times[possible], 0.5, method="lower")
        possible &= np.abs(times - median) <= limits.SPAN_DAYS * _DAY_NS

    # The profiler writes 0 for a time that it lost, but a trace may also truly begin at 0. Then only one event on
    # each stream starts there, and the others follow soon.
    one_on_each_stream = len(np.unique(streams[is_zero])) == np.count_nonzero(is_zero)
    others_follow_soon = not possible.any() or starts[possible].min() < _HOUR_NS
    if one_on_each_stream and others_follow_soon:
        possible |= is_zero
    return possible
