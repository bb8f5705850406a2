"""Reads the kernels, graphs, copies and steps of an export, and never the job's environment, which it also holds."""

import re
import shlex
import sqlite3
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parsers.core.errors import UnreadableError
from parsers.core.model.figures import Array
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.kernels.readers.nsight.database import Database, connect
from parsers.kernels.records import GRAPH
from parsers.kernels.records.linking import NOT_FOUND, rows_with_ids, steps_of, values_at
from parsers.kernels.records.names import rank_in_file_name
from parsers.kernels.records.tracks import NO_TIME, TrackEvents, TrackOwner, add_track, device_or_none, ids_or_nulls

_KERNEL_TABLE = "CUPTI_ACTIVITY_KIND_KERNEL"
_GRAPH_TABLE = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"  # by default, a graph's kernels are not recorded one by one
_COPY_TABLES = {
    "CUPTI_ACTIVITY_KIND_MEMCPY": "Memcpy",
    "CUPTI_ACTIVITY_KIND_MEMSET": "Memset",
}  # and their events' name
_EVENT_COLUMNS = ("start", "end", "deviceId", "streamId", "correlationId", "globalPid")
_THREAD_BITS = 24  # the low bits of a global id are the thread, and the rest are the process
_STEP_MARK = re.compile(r"(?i)(?:ProfilerStep|step|iteration|iter)[ #_:=]*(\d{1,15})(?:, (?:op_id|seq) = .*)?")


class _StepMark(NamedTuple):
    start: int
    number: int
    process: int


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

    steps = _steps(database, starts, correlations, processes >> _THREAD_BITS)
    events = TrackEvents(
        names=pa.DictionaryArray.from_arrays(codes.astype(np.int32), [*names, *_COPY_TABLES.values()]),
        is_copy=codes >= len(names),
        dur_ns=np.where((starts == NO_TIME) | (ends == NO_TIME), np.nan, ends - starts),
        start_ns=starts,
        devices=devices,
        streams=streams,
        launches=correlations,
        details={"step": ids_or_nulls(steps)},
        base_ns=int(database.integers("TARGET_INFO_SESSION_START_TIME", "utcEpochNs").max(initial=0)),
    )

    gpus = dict(database.rows("TARGET_INFO_GPU", "id", "name"))
    host = database.host()
    # A process that only copies to a device does not work there.
    is_kernel = ~events.is_copy
    owners = sorted(set(zip(devices[is_kernel].tolist(), processes[is_kernel].tolist(), strict=True)))
    rank = rank_in_file_name(file) if len(owners) == 1 else None
    for device, process in owners:
        gpu = str(gpus[device]) if gpus.get(device) else None
        owner = TrackOwner(rank=rank, device=device_or_none(device), host=host, gpu=gpu)
        add_track(batch, owner, events.only((devices == device) & (processes == process)))


def _kernel_names(database: Database, name_ids: Array) -> tuple[list[str], Array]:
    """The distinct names and each kernel's index into them, from the ids of its demangled and its short name."""
    demangled, short = name_ids.T
    distinct_ids, codes = np.unique(np.where(demangled >= 0, demangled, short), return_inverse=True)
    strings = database.strings(distinct_ids.tolist())
    return [strings.get(key, f"unnamed kernel {key}") for key in distinct_ids.tolist()], codes


def _graph_names(graph_ids: Array) -> tuple[list[str], Array]:
    distinct_ids, codes = np.unique(graph_ids, return_inverse=True)
    return [GRAPH if key < 0 else f"{GRAPH} {key}" for key in distinct_ids.tolist()], codes


def _steps(database: Database, starts: Array, correlations: Array, processes: Array) -> Array:
    """The step of each GPU event. Each process is linked alone, since correlation ids count within one."""
    steps = np.full(len(starts), NOT_FOUND)
    marks = _step_marks(database)
    if not marks:
        return steps
    mark_starts, mark_numbers, mark_processes = np.array(marks, np.int64).T
    launches = database.integers("CUPTI_ACTIVITY_KIND_RUNTIME", "start", "correlationId", "globalTid")
    launch_starts, launch_correlations, launch_threads = launches.T

    for process in np.unique(mark_processes):
        own_events = processes == process
        own_marks = mark_processes == process
        own_launches = (launch_threads >> _THREAD_BITS) == process
        launch_rows = rows_with_ids(correlations[own_events], launch_correlations[own_launches])
        launch_times = values_at(launch_starts[own_launches], launch_rows, np.nan)
        steps[own_events] = steps_of(launch_times, starts[own_events], mark_starts[own_marks], mark_numbers[own_marks])
    return steps


def _step_marks(database: Database) -> list[_StepMark]:
    """The NVTX ranges that are named like `ProfilerStep#7` or `iteration 7`."""
    text_ids = {text_id for (text_id,) in database.rows("NVTX_EVENTS", "textId")}
    strings = database.strings(text_ids)
    marks = []
    for start, thread, text, text_id in database.rows("NVTX_EVENTS", "start", "globalTid", "text", "textId"):
        if not (isinstance(start, int) and isinstance(thread, int)):
            continue
        if match := _STEP_MARK.fullmatch(str(text or strings.get(text_id))):
            marks.append(_StepMark(start, number=int(match[1]), process=thread >> _THREAD_BITS))
    return marks
