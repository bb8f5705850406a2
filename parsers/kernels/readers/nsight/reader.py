"""Nsight Systems' SQLite exports. Only the tables named here are read: others hold the job's environment variables."""

import re
import shlex
import sqlite3

import numpy as np
import pyarrow as pa

from parsers.core.errors import UnreadableError
from parsers.core.model.figures import Array
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.kernels.readers.nsight.database import Tables, connect
from parsers.kernels.records import linking
from parsers.kernels.records.names import rank_in
from parsers.kernels.records.tracks import NO_TIME, Owner, Work, add_track, known

_KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
_COPIES = {"CUPTI_ACTIVITY_KIND_MEMCPY": "Memcpy", "CUPTI_ACTIVITY_KIND_MEMSET": "Memset"}
_COLUMNS = ("start", "end", "deviceId", "streamId", "correlationId", "globalPid")
_THREAD_BITS = 24
_STEP = re.compile(r"(?i)(?:ProfilerStep|step|iteration|iter)[ #_:=]*(\d{1,15})(?:, (?:op_id|seq) = .*)?")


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
                tables = Tables(connection, batch, stream.monitor)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if b"StringIds" not in stream.head and b"CUPTI" not in stream.head:
                    raise NotThisFormatError("a damaged SQLite database") from None
                raise UnreadableError(f"the database is damaged ({error}). Export it again") from None
            if not {_KERNELS, "StringIds"} & tables.names:
                raise NotThisFormatError("an SQLite database, but no export of Nsight Systems")
            _read_export(tables, batch, stream.source.name)


def _read_export(tables: Tables, batch: Batch, file: str) -> None:
    kernels = tables.integers(_KERNELS, *_COLUMNS, "demangledName", "shortName")
    if not len(kernels):
        batch.detail = "" if batch.problems else "an export without GPU kernels. Profile with --trace=cuda"
        return
    name_ids, codes = np.unique(np.where(kernels[:, -2] >= 0, kernels[:, -2], kernels[:, -1]), return_inverse=True)
    strings = tables.strings(name_ids.tolist())
    labels = [strings.get(key, f"unnamed kernel {key}") for key in name_ids.tolist()]
    blocks = [kernels[:, : len(_COLUMNS)], *(tables.integers(table, *_COLUMNS) for table in _COPIES)]
    codes = np.concatenate([codes, *(np.full(len(block), len(labels) + at) for at, block in enumerate(blocks[1:]))])
    names = pa.DictionaryArray.from_arrays(codes.astype(np.int32), [*labels, *_COPIES.values()])
    starts, ends, devices, streams, correlations, processes = np.concatenate(blocks).T

    dur_ns = np.where((starts == NO_TIME) | (ends == NO_TIME), np.nan, ends - starts)
    steps = _steps(tables, starts, correlations, processes >> _THREAD_BITS)
    base_ns = tables.integers("TARGET_INFO_SESSION_START_TIME", "utcEpochNs").max(initial=0)
    work = Work(names, codes >= len(labels), dur_ns, starts, streams, {"step": known(steps)}, int(base_ns))
    gpus = dict(tables.rows("TARGET_INFO_GPU", "id", "name"))
    # A process that only copies to a device does not work there.
    owners = sorted(set(zip(devices[: len(kernels)].tolist(), processes[: len(kernels)].tolist(), strict=True)))
    for device, process in owners:
        rank = rank_in(file) if len(owners) == 1 else None
        gpu = str(gpus[device]) if gpus.get(device) else None
        owner = Owner(rank, device if 0 <= device < 2**31 else None, gpu=gpu)
        add_track(batch, owner, work.only((devices == device) & (processes == process)))


def _steps(tables: Tables, starts: Array, correlations: Array, processes: Array) -> Array:
    """From NVTX ranges such as `ProfilerStep#7` or `iteration 7`. Ids count within a process."""
    steps = np.full(len(starts), linking.NONE)
    marks = _marks(tables)
    if not len(marks):
        return steps
    launches = tables.integers("CUPTI_ACTIVITY_KIND_RUNTIME", "start", "correlationId", "globalTid")
    for process in np.unique(marks[:, 2]):
        own, own_marks = processes == process, marks[marks[:, 2] == process]
        own_launches = launches[launches[:, 2] >> _THREAD_BITS == process]
        launched = linking.pick(own_launches[:, 0], linking.find(correlations[own], own_launches[:, 1]), np.nan)
        steps[own] = linking.steps_of(launched, starts[own], own_marks[:, 0], own_marks[:, 1])
    return steps


def _marks(tables: Tables) -> Array:
    """Each step's start, number and process."""
    strings = tables.strings([key for (key,) in set(tables.rows("NVTX_EVENTS", "textId"))])
    marks = [
        (start, int(match[1]), thread >> _THREAD_BITS)
        for start, thread, text, key in tables.rows("NVTX_EVENTS", "start", "globalTid", "text", "textId")
        if isinstance(start, int)
        and isinstance(thread, int)
        and (match := _STEP.fullmatch(str(text or strings.get(key))))
    ]
    return np.array(marks, np.int64).reshape(-1, 3)
