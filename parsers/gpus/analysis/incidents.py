"""One fault writes many lines. These are the faults."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsers.core.model.findings import SEVERITIES
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.gpus.analysis.xids import Meaning, meaning_of
from parsers.gpus.records import EVENTS, OOM_KILL

SAME_FAULT_S = 60  # lines of one device that follow each other within this
DEVICE = ["run", "host", "bus_id"]
_SORT = ["event", "code", "is_fatal"]


class Incident(NamedTuple):
    """The faults of one device that have the same cause."""

    causes: list[Row]  # of each fault, its first line with that code
    counts: dict[tuple[str, int | None], int]  # of all their lines, by event and code

    @property
    def last(self) -> Row:
        return self.causes[-1]

    @property
    def meaning(self) -> Meaning:
        return meaning_of(self.last)


def timed_events(data: Data) -> pd.DataFrame:
    """With `time_s`: since the file's first event or, where lines have no date, since boot."""
    events = data.records(EVENTS)
    since_the_first = events["wall_s"] - events.groupby("run")["wall_s"].transform("first")
    return events.assign(time_s=since_the_first.fillna(events["uptime_s"]))


def all_incidents(data: Data) -> list[Incident]:
    events = data.derived(timed_events)
    events = events[events["event"] != OOM_KILL].sort_values("time_s", kind="stable")  # a report may quote two logs
    by_device = events.groupby(DEVICE, dropna=False)
    begins_a_fault = by_device["time_s"].diff().abs() > SAME_FAULT_S
    events = events.assign(device=by_device.ngroup(), fault=begins_a_fault.groupby(by_device.ngroup()).cumsum())
    by_sort = events.groupby(["device", "fault", *_SORT], dropna=False)
    firsts = events.assign(count=by_sort["line"].transform("size"))[np.asarray(by_sort.cumcount() == 0)]

    faults: dict[tuple[int, int], list[Row]] = defaultdict(list)
    for row in rows_in(firsts):
        faults[row["device"], row["fault"]].append(row)
    return list(_alike_together(list(faults.values())))


def _alike_together(faults: Sequence[list[Row]]) -> Iterator[Incident]:
    incidents: dict[tuple[object, ...], Incident] = defaultdict(lambda: Incident([], defaultdict(int)))
    for rows in faults:
        cause = min(rows, key=_distance_from_the_cause)
        incident = incidents[cause["device"], *(cause[name] for name in _SORT)]
        incident.causes.append(cause)
        for row in rows:
            incident.counts[row["event"], row["code"]] += row["count"]
    return iter(incidents.values())


def _distance_from_the_cause(row: Row) -> tuple[int, bool, int]:
    meaning = meaning_of(row)
    return SEVERITIES.index(meaning.severity), meaning.follows, row["line"]
