"""A large input's records: an Arrow file with one row, in which each table is a list. Its metadata has the rest."""

from contextlib import suppress
from pathlib import Path

import msgspec
import pyarrow as pa

from parsers.core import limits
from parsers.core.loading.cache import storage
from parsers.core.loading.cache.stored_reports import StoredReport, tables_in
from parsers.core.loading.tasks import Task, TaskReport
from parsers.core.sources.source import Identity

_INDEX_KEY = b"gpulens"
_BUFFER_BYTES = 64 * limits.KB  # a small table has many short columns


class _Index(msgspec.Struct):
    version: str
    identity: Identity
    report: StoredReport


def fetch(name: str, task: Task) -> TaskReport | None:
    with suppress(*storage.FAILURES):
        file = pa.ipc.open_file(storage.read(f"{name}.arrow"))
        index = msgspec.json.decode(file.schema.metadata[_INDEX_KEY], type=_Index)
        if index.version == storage.version() and index.identity == task.source.identity:
            tables = (pa.Table.from_struct_array(column.values) for column in file.get_batch(0).columns)
            return index.report.restored(task.source, tables)
    return None


def store(name: str, task: Task, report: TaskReport) -> None:
    tables = tables_in(report)
    if sum(table.get_total_buffer_size() for table in tables.values()) >= storage.MOST_BYTES:
        return
    with suppress(*storage.FAILURES):
        if Identity.of(Path(task.source.path).stat()) != task.source.identity:  # it could never be used
            return
        index = _Index(storage.version(), task.source.identity, StoredReport.of(report))
        lists = {key: _as_list(table) for key, table in tables.items()}
        row = pa.record_batch(lists, metadata={_INDEX_KEY: msgspec.json.encode(index)})
        with (
            storage.writing(f"{name}.arrow") as draft,
            pa.output_stream(str(draft), compression=None, buffer_size=_BUFFER_BYTES) as file,
            pa.ipc.new_file(file, row.schema) as writer,
        ):
            writer.write_batch(row)


def _as_list(table: pa.Table) -> pa.Array:
    """The table as a single value, without a copy."""
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    records = pa.StructArray.from_arrays(columns, fields=list(table.schema))
    return pa.LargeListArray.from_arrays([0, len(records)], records)
