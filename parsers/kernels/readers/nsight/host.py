"""The host's side of an export: its CUDA calls and its NVTX ranges."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.kernels import limits
from parsers.kernels.readers.nsight.database import Database
from parsers.kernels.records import Role
from parsers.kernels.records.host import HostEvents
from parsers.kernels.records.linking import NOT_FOUND, rows_with_ids, steps_of, values_at
from parsers.kernels.records.tracks import NO_TIME, ids_or_nulls

THREAD_BITS = 24  # the low bits of a global id are the thread, and the rest are the process

_STEP_MARK = re.compile(r"(?i)(?:ProfilerStep|step|iteration|iter)[ #_:=]*(\d{1,15})")
_EMIT_NVTX_SUFFIX = re.compile(r", (?:op_id|seq|sizes) = ")  # what PyTorch's emit_nvtx appends to a name
_OPERATOR = re.compile(r"\w+::|\w+Backward\d*$")
_API_VERSION = re.compile(r"_v\d{4,5}$")
_FURTHER_NAMES = "(further ranges)"
_FIELDS = ("name", "role", "start", "end", "thread", "correlation", "step")


@dataclass(frozen=True)
class HostTables:
    """The events of all processes, as a column for each of _FIELDS. A `name` is an index into `names`."""

    names: pa.Array
    columns: dict[str, Array]

    def of_process(self, process: int) -> "HostTables":
        own = (self.columns["thread"] >> THREAD_BITS) == process
        return HostTables(self.names, {field: values[own] for field, values in self.columns.items()})

    def events(self) -> HostEvents:
        starts, ends = self.columns["start"], self.columns["end"]
        return HostEvents(
            names=pa.DictionaryArray.from_arrays(self.columns["name"].astype(np.int32), self.names),
            roles=self.columns["role"],
            threads=self.columns["thread"],
            start_ns=starts,
            dur_ns=np.where(ends == NO_TIME, np.nan, ends - starts),
        )

    def links(self, starts: Array, correlations: Array) -> dict[str, pa.Array]:
        """The fields of EVENTS that tie GPU events to the host. Correlation ids count within one process."""
        launches = rows_with_ids(correlations, self.columns["correlation"])
        launch_times = values_at(self.columns["start"], launches, np.nan)
        is_mark = self.columns["role"] == Role.STEP
        steps = steps_of(launch_times, starts, self.columns["start"][is_mark], self.columns["step"][is_mark])
        events = self.events()
        operators = events.names.take(ids_or_nulls(events.operators_around(launches)))
        return {
            "step": ids_or_nulls(steps),
            "launch": ids_or_nulls(launches),
            "operator": operators,
            "issuer": operators,
        }


def read_host(database: Database) -> HostTables:
    codes: dict[str, int] = defaultdict(count().__next__)  # a new name gets the next number
    calls = _calls(database, codes)
    ranges = np.fromiter(chain.from_iterable(_ranges(database, codes)), np.int64).reshape(-1, len(_FIELDS))
    columns = dict(zip(_FIELDS, np.concatenate([calls, ranges]).T, strict=True))
    return HostTables(pa.array(list(codes), pa.string()), columns)


def _calls(database: Database, codes: dict[str, int]) -> Array:
    calls = database.integers("CUPTI_ACTIVITY_KIND_RUNTIME", "nameId", "start", "end", "globalTid", "correlationId")
    calls = calls[calls[:, 1] != NO_TIME]
    name_ids, which = np.unique(calls[:, 0], return_inverse=True)
    strings = database.strings(name_ids.tolist())
    names = [_API_VERSION.sub("", strings.get(key, "CUDA call")) for key in name_ids.tolist()]
    name_codes = np.array([codes[name] for name in names], np.int64)[which]
    roles = np.full(len(calls), Role.CALL)
    return np.column_stack([name_codes, roles, calls[:, 1:], np.full(len(calls), NOT_FOUND)])


def _ranges(database: Database, codes: dict[str, int]) -> Iterator[tuple[int, ...]]:
    """An event without an end is only a moment, or names a thread. It is left out unless it marks a step."""
    strings = database.strings(text_id for (text_id,) in database.rows("NVTX_EVENTS", "textId"))
    for start, end, thread, text, text_id in database.rows(
        "NVTX_EVENTS", "start", "end", "globalTid", "text", "textId"
    ):
        label = text or strings.get(text_id)
        if not (label and isinstance(start, int) and isinstance(thread, int)):
            continue
        name, *suffix = _EMIT_NVTX_SUFFIX.split(str(label), maxsplit=1)
        has_ended = isinstance(end, int)
        if mark := _STEP_MARK.fullmatch(name):
            yield codes[name], Role.STEP, start, end if has_ended else NO_TIME, thread, NOT_FOUND, int(mark[1])
        elif has_ended:
            role = Role.OPERATOR if suffix and _OPERATOR.match(name) else Role.RANGE
            if name not in codes and len(codes) >= limits.RANGE_NAMES:
                name = _FURTHER_NAMES
            yield codes[name], role, start, end, thread, NOT_FOUND, NOT_FOUND
