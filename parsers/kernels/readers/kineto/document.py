"""One PyTorch trace. Its events come in no order, so they are linked only once all are there."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from parsers.core.readers.batch import Batch
from parsers.kernels.readers.kineto.columns import EventColumns
from parsers.kernels.readers.kineto.events import GPU_WORK, LAUNCHES, ROLES, TraceEvent
from parsers.kernels.readers.kineto.header import TraceHeader
from parsers.kernels.readers.kineto.merged import processes_in
from parsers.kernels.readers.kineto.process import Process
from parsers.kernels.records import Role
from parsers.kernels.records.host import add_host
from parsers.kernels.records.tracks import TrackEvents, TrackOwner, add_track, device_or_none

_SHORTEST_FRAME_US = 200  # shorter Python calls are most of a trace, and explain no stall
_MERGED = "merged from several traces; any of them that is present too is used in place of its part"


class TraceDocument:
    def __init__(self) -> None:
        self._gpu = EventColumns(
            "name", "is_copy", "ts", "dur", "pid", "device", "stream", "correlation", "external_id"
        )
        self._launches = EventColumns("name", "ts", "dur", "pid", "thread", "correlation")
        self._scopes = EventColumns("name", "role", "ts", "dur", "pid", "thread", "external_id")

    def add(self, events: list[TraceEvent]) -> None:
        by_category = defaultdict(list)
        for event in events:
            if event.ph == "X":  # a complete event: one with a start and a duration
                by_category[event.cat].append(event)
        for spelling, own in by_category.items():
            category = spelling.lower()
            if category in GPU_WORK:
                self._gpu.add(own)
            elif category in LAUNCHES:
                self._launches.add(own, may_describe_collectives=False)
            elif ROLES.get(category) is Role.FRAME:
                long_frames = [event for event in own if (event.dur or 0) >= _SHORTEST_FRAME_US]
                self._scopes.add(long_frames, may_describe_collectives=False)
            elif category in ROLES:
                self._scopes.add(own)

    def add_to(self, batch: Batch, header: TraceHeader, intact: bool = False) -> None:
        whole = Process(self._gpu.so_far(), self._launches.so_far(), self._scopes.so_far())
        processes = processes_in(whole, batch)
        is_merged = len(processes) > 1
        if is_merged:
            batch.detail = _MERGED
        for process in processes:
            if is_merged:  # the header is that of the first trace alone
                owner = TrackOwner(rank=process.rank, world_size=header.world_size, is_merged=True)
            else:
                owner = TrackOwner(rank=header.rank, world_size=header.world_size, host=header.host)
            events = process.linked_events()
            host_rows = add_host(batch, process.host_events())
            events = replace(events, host=host_rows, base_ns=header.base_ns, intact=intact)
            _add_tracks(batch, owner, events, header)


def _add_tracks(batch: Batch, owner: TrackOwner, events: TrackEvents, header: TraceHeader) -> None:
    """Adds a process as one track or, where its rank is unknown, as one track for each device."""
    devices, counts = np.unique(events.devices, return_counts=True)

    def owner_on(device: int) -> TrackOwner:
        return replace(owner, device=device_or_none(device), gpu=header.gpus.get(device))

    if not len(devices):
        add_track(batch, owner, events)
    elif owner.rank is None:
        for device in devices.tolist():
            add_track(batch, owner_on(device), events.only(events.devices == device))
    else:
        busiest = int(devices[np.argsort(-counts)[0]])
        add_track(batch, owner_on(busiest), events)
