"""Reads the GPU work and the host's side of an export, and never the job's environment, which it also holds."""

import shlex
import sqlite3
from dataclasses import replace

import numpy as np
import pyarrow as pa

from parsers.core.errors import UnreadableError
from parsers.core.model.figures import Array
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.kernels.readers.nsight.database import Database, connect
from parsers.kernels.readers.nsight.host import THREAD_BITS, read_host
from parsers.kernels.records import GRAPH
from parsers.kernels.records.host import add_host
from parsers.kernels.records.names import rank_in_file_name
from parsers.kernels.records.tracks import NO_TIME, TrackEvents, TrackOwner, add_track, device_or_none

_KERNEL_TABLE = "CUPTI_ACTIVITY_KIND_KERNEL"
_GRAPH_TABLE = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"  # by default, a graph's kernels are not recorded one by one
_COPY_TABLES = {
    "CUPTI_ACTIVITY_KIND_MEMCPY": "Memcpy",
    "CUPTI_ACTIVITY_KIND_MEMSET": "Memset",
}  # and their events' name
_EVENT_COLUMNS = ("start", "end", "deviceId", "streamId", "correlationId", "globalPid")


class NsightReport(FileReader):
    format = "Nsight Systems report"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head.startswith(b"NVIDIA Tegra Profiler Report") or name.endswith((".nsys-rep", ".qdrep")))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        command = f"nsys export --type sqlite {shlex.quote(stream.source.name)}"
        raise NotThisFormatError(f"an Nsight Systems report, a closed format. Convert it with: {command}")


class NsightExport(FileReader):
    format = "Nsight Systems SQLite"

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head.startswith(b"SQLite format 3\0"))

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        with connect(stream, batch) as connection:
            try:
                database = Database(connection, batch, stream.monitor)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if b"StringIds" in stream.head or b"CUPTI" in stream.head:
                    raise UnreadableError(f"the database is damaged ({error}). Export it again") from None
                raise NotThisFormatError("a damaged SQLite database") from None
            if database.tables.isdisjoint({_KERNEL_TABLE, _GRAPH_TABLE, "StringIds"}):
                raise NotThisFormatError("an SQLite database, but no export of Nsight Systems")
            _read_export(database, batch, stream.source.name)


def _read_export(database: Database, batch: Batch, file: str) -> None:
    """Adds a track for each process and device."""
    kernels = database.integers(_KERNEL_TABLE, *_EVENT_COLUMNS, "demangledName", "shortName")
    graphs = database.integers(_GRAPH_TABLE, *_EVENT_COLUMNS, "graphId")
    if not len(kernels) and not len(graphs):
        batch.detail = "" if batch.problems else "an export without GPU kernels. Profile with --trace=cuda"
        return
    kernels, name_ids = np.hsplit(kernels, [len(_EVENT_COLUMNS)])
    kernel_names, kernel_codes = _kernel_names(database, name_ids)
    graphs, graph_ids = np.hsplit(graphs, [len(_EVENT_COLUMNS)])
    graph_names, graph_codes = _graph_names(graph_ids.ravel())
    names = [*kernel_names, *graph_names]
    copies = [database.integers(table, *_EVENT_COLUMNS) for table in _COPY_TABLES]
    copy_codes = [np.full(len(rows), code) for code, rows in enumerate(copies, len(names))]
    codes = np.concatenate([kernel_codes, graph_codes + len(kernel_names), *copy_codes])
    starts, ends, devices, streams, correlations, processes = np.concatenate([kernels, graphs, *copies]).T
    if len(graphs):
        batch.detail = "each launch of a CUDA graph is one kernel here; --cuda-graph-trace=node records its kernels"

    events = TrackEvents(
        names=pa.DictionaryArray.from_arrays(codes.astype(np.int32), [*names, *_COPY_TABLES.values()]),
        is_copy=codes >= len(names),
        dur_ns=np.where((starts == NO_TIME) | (ends == NO_TIME), np.nan, ends - starts),
        start_ns=starts,
        devices=devices,
        streams=streams,
        launches=correlations,
        base_ns=int(database.integers("TARGET_INFO_SESSION_START_TIME", "utcEpochNs").max(initial=0)),
    )

    gpus = dict(database.rows("TARGET_INFO_GPU", "id", "name"))
    host_name = database.host()
    host = read_host(database)
    # A process that only copies to a device does not work there.
    is_kernel = ~events.is_copy
    owners = sorted(set(zip(devices[is_kernel].tolist(), processes[is_kernel].tolist(), strict=True)))
    rank = rank_in_file_name(file) if len(owners) == 1 else None
    host_of = {process: host.of_process(process >> THREAD_BITS) for _, process in owners}
    host_rows = {process: add_host(batch, own.events()) for process, own in host_of.items()}
    for device, process in owners:
        gpu = str(gpus[device]) if gpus.get(device) else None
        owner = TrackOwner(rank=rank, device=device_or_none(device), host=host_name, gpu=gpu)
        is_own = (devices == device) & (processes == process)
        links = host_of[process].links(starts[is_own], correlations[is_own])
        add_track(batch, owner, replace(events.only(is_own), details=links, host=host_rows[process]))


def _kernel_names(database: Database, name_ids: Array) -> tuple[list[str], Array]:
    """The distinct names and each kernel's index into them, from the ids of its demangled and its short name."""
    demangled, short = name_ids.T
    distinct_ids, codes = np.unique(np.where(demangled >= 0, demangled, short), return_inverse=True)
    strings = database.strings(distinct_ids.tolist())
    return [strings.get(key, f"unnamed kernel {key}") for key in distinct_ids.tolist()], codes


def _graph_names(graph_ids: Array) -> tuple[list[str], Array]:
    distinct_ids, codes = np.unique(graph_ids, return_inverse=True)
    return [GRAPH if key < 0 else f"{GRAPH} {key}" for key in distinct_ids.tolist()], codes
