"""What a kind's views, findings and charts work from."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from parsers.core.errors import UnreadableError
from parsers.core.loading.cache.bundles import Bundle
from parsers.core.loading.results import FileResult
from parsers.core.model.figures import MOST_SERIES, Array
from parsers.core.model.findings import Finding
from parsers.core.model.options import Option
from parsers.core.model.views import Kind
from parsers.core.monitor import Monitor
from parsers.core.readers.records import RecordType
from parsers.core.readers.table_builder import code_type, joined
from parsers.core.sources.archives import open_source
from parsers.core.sources.stream import Stream
from parsers.core.tables.jobs import unfinished_jobs

T = TypeVar("T")

_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.int8(): pd.Int8Dtype(),
    pa.int16(): pd.Int16Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.int64(): pd.Int64Dtype(),
}

_current = threading.local()


@contextmanager
def watched_by(monitor: Monitor) -> Iterator[None]:
    """Has the work on this thread report to the monitor, through `Data.monitor`."""
    _current.monitor = monitor
    try:
        yield
    finally:
        del _current.monitor


def current_monitor() -> Monitor:
    return getattr(_current, "monitor", None) or Monitor()


class Data:
    """One kind's records from all files, and the options in force. It never changes, so what is derived can be kept."""

    def __init__(
        self,
        kind: Kind,
        results: Sequence[FileResult],
        options: Mapping[str, str],
        jobs: Mapping[str, str] | None = None,
        judgements: Bundle | None = None,
        earlier_parts: "dict[str, Data] | None" = None,
    ) -> None:
        """`earlier_parts`, by job, is shared with this kind's other snapshots."""
        self.kind = kind
        self.results = tuple(results)
        self.options = dict(options)
        self.jobs = dict(jobs or {})  # of each file that has one
        self.judgement_cache = judgements
        self._earlier_parts = {} if earlier_parts is None else earlier_parts
        self._kept: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @cached_property
    def runs(self) -> dict[str, str]:
        """Each file's run."""
        run_of = self.job_of if self.kind.runs_are_jobs else self.kind.run_of
        formats = {result.source.name: result.format for result in self.results}
        return {
            file: folder_of(file) if format in self.kind.folder_formats else run_of(file)
            for file, format in formats.items()
        }

    @cached_property
    def run_numbers(self) -> dict[str, int]:
        """What gives a run the same colour everywhere. It is empty if there are more runs than colours."""
        runs = dict.fromkeys(self.runs.values())
        return {run: number for number, run in enumerate(runs)} if len(runs) <= MOST_SERIES else {}

    @cached_property
    def partial_files(self) -> frozenset[str]:
        """Files that are damaged or still being read: a verdict must not rest on what they lack."""
        return frozenset(result.source.name for result in self.results if result.status != "ok" or result.unfinished)

    @property
    def monitor(self) -> Monitor:
        """Where a view that takes long reports its progress, and learns that it is cancelled."""
        return current_monitor()

    def job_of(self, file: str) -> str:
        return self.jobs.get(file, file)

    def option(self, option: Option[T]) -> T:
        return option.value(self.options.get(option.name, option.default))

    def records(self, type: RecordType, *columns: str) -> pd.DataFrame:
        """The records of all files, file after file, with `run` and `file`. Name columns to get only those."""
        names = columns or ("run", "file", *type.schema.names)
        return pd.DataFrame({name: self.derived(_column, type, name) for name in names}, copy=False)

    def records_at(self, type: RecordType, rows: Array, *columns: str) -> pd.DataFrame:
        """Some rows of `records`. Columns that are only asked for in this way stay compact."""
        taken = {name: self.derived(_compact_column, type, name).take(rows) for name in columns}
        return pd.DataFrame({name: _as_series(taken[name], type.schema.field(name)) for name in columns}, copy=False)

    def own_findings(self) -> list[Finding]:
        """Those of the kind's rules on this data as a whole, for its facts. Everything else asks `judging`."""
        return self.derived(_findings)

    def parts(self) -> list["Data"]:
        """The data of each job, if the kind judges them apart. An unchanged one keeps what was derived from it."""
        by_job = self.derived(_parts_by_job) if self.kind.judges_jobs_apart else {}
        return list(by_job.values()) or [self]

    def adds_nothing_to(self, earlier: "Data") -> bool:
        """Whether all that was derived from the earlier data holds for this too."""
        if (self.options, self.jobs, len(self.results)) != (earlier.options, earlier.jobs, len(earlier.results)):
            return False
        return all(new.adds_nothing_to(old) for new, old in zip(self.results, earlier.results, strict=True))

    def count(self, type: RecordType) -> int:
        return sum(len(result.tables.get(type.name, ())) for result in self.results)

    def derived(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(self, *arguments)`, worked out once. Treat the result as read-only."""
        key = (compute, *arguments)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._kept:
                self._kept[key] = compute(self, *arguments)
        result: T = self._kept[key]
        return result

    @contextmanager
    def open(self, file: str) -> Iterator[Stream]:
        """Opens an input again, for a view that needs more than the records. Raises OSError or UnreadableError."""
        source = next((result.source for result in self.results if result.source.name == file), None)
        if source is None or not source.is_file:
            raise UnreadableError("is gone, or is no regular file")
        with open_source(source, self.monitor) as stream:
            yield stream

    def only(self, run: str) -> "Data":
        """The data of one run."""
        return self.derived(_only, run)


class OverviewData(Data):
    """What the home tab works from: every file, readable or not, and the data of each kind that was found."""

    def __init__(
        self,
        kind: Kind,
        results: Sequence[FileResult],
        kinds: Sequence[Data],
        jobs: Mapping[str, str],
        written_ns: Mapping[str, int],
    ) -> None:
        super().__init__(kind, results, {}, jobs)
        self.kinds = kinds
        self.written_ns = written_ns  # of each file when it was first seen, so that running jobs keep their order

    @cached_property
    def unfinished_jobs(self) -> frozenset[str]:
        return unfinished_jobs(self.results, self.jobs)


def _findings(data: Data) -> list[Finding]:
    return list(data.kind.findings(data))


def _parts_by_job(data: Data) -> dict[str, Data]:
    """Empty for a single job."""
    job_of_run: dict[str, str] = {}
    by_job = defaultdict(list)
    for result in data.results:
        file = result.source.name
        by_job[job_of_run.setdefault(data.runs[file], data.job_of(file))].append(result)
    if len(by_job) < 2:
        return {}
    parts = {}
    for job, results in by_job.items():
        jobs = {result.source.name: data.job_of(result.source.name) for result in results}
        part = Data(data.kind, results, data.options, jobs, data.judgement_cache)
        earlier = data._earlier_parts.get(job)
        parts[job] = earlier if earlier and part.adds_nothing_to(earlier) else part
    data._earlier_parts.update(parts)
    return parts


def _only(data: Data, run: str) -> Data:
    results = [result for result in data.results if data.runs[result.source.name] == run]
    return Data(data.kind, results, data.options, data.jobs)


def folder_of(file: str) -> str:
    """The run of a kind whose runs are folders."""
    return str(Path(file).parent)


def _column(data: Data, type: RecordType, name: str) -> "pd.Series[Any]":
    if name in ("run", "file") and name not in type.schema.names:
        tables = _tables_of(data, type)
        labels = [data.runs[file] if name == "run" else file for file in tables]
        return _repeated_labels(labels, [len(table) for table in tables.values()])
    return _as_series(_compact_column(data, type, name), type.schema.field(name))


def _compact_column(data: Data, type: RecordType, name: str) -> pa.Array:
    pieces = [piece for table in _tables_of(data, type).values() for piece in table[name].chunks]
    pieces = pieces or [pa.array([], type.schema.field(name).type)]
    return pieces[0] if len(pieces) == 1 else joined(pieces)


def _tables_of(data: Data, type: RecordType) -> dict[str, pa.Table]:
    return {result.source.name: result.tables[type.name] for result in data.results if type.name in result.tables}


def _repeated_labels(labels: list[str], counts: list[int]) -> "pd.Series[Any]":
    codes, distinct = pd.Index(labels, dtype="str").factorize()
    repeated = np.repeat(codes.astype(code_type(len(distinct))), counts)
    return pd.Series(pd.Categorical.from_codes(repeated, pd.Index(distinct), validate=False))


def _as_series(values: pa.Array, field: pa.Field) -> "pd.Series[Any]":
    if pa.types.is_integer(field.type) and values.type != field.type:
        values = values.cast(field.type)
    if field.type in (pa.string(), pa.large_string()):
        return pd.Series(pd.array(values, dtype="str"))  # to_pandas would make a Python string of each
    series: pd.Series[Any] = values.to_pandas(types_mapper=_NULLABLE.get if field.nullable else None)
    return series
