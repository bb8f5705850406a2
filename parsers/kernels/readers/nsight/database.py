"""An SQLite file of unknown version and health: absent tables and columns are empty, and damage ends a table early."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.monitor import Monitor
from parsers.core.readers.batch import Batch
from parsers.core.sources.stream import Stream
from parsers.kernels.records.tracks import NO_TIME

_ROWS_BETWEEN_CHECKS = 10_000


@contextmanager
def connect(stream: Stream, batch: Batch) -> Iterator[sqlite3.Connection]:
    """Opens the database as immutable, so that SQLite takes no lock and leaves no journal beside the input."""
    page_bytes = _page_bytes(stream.head)
    with ExitStack() as stack:
        path = stack.enter_context(stream.as_file())
        size = path.stat().st_size
        if size % page_bytes:
            # SQLite would fill the cut page with zeros, and so give wrong numbers.
            batch.report(None, f"byte {size:,}: the database ends in the middle of a page. Export or copy it again")
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpulens-"))
            path = shutil.copyfile(path, Path(folder, "whole-pages"))
            os.truncate(path, size - size % page_bytes)
        connection = sqlite3.connect(f"{path.as_uri()}?immutable=1&mode=ro", uri=True)
        yield stack.enter_context(closing(connection))


def _page_bytes(head: bytes) -> int:
    """The page size in an SQLite header, which writes 1 for 64 KiB."""
    declared = int.from_bytes(head[16:18])
    return declared if declared > 1 else 1 << 16


class Database:
    def __init__(self, connection: sqlite3.Connection, batch: Batch, monitor: Monitor) -> None:
        self._connection = connection
        self._batch = batch
        self._monitor = monitor
        self._damaged: set[str] = set()
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.execute("PRAGMA trusted_schema = OFF")
        # Without this SQLite refuses all of a file that is shorter than its header says. Nothing can be written.
        connection.execute("PRAGMA writable_schema = ON")
        # Plain tables only: a view or a virtual table would run the file's own SQL.
        plain = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        self.tables = {name for (name,) in connection.execute(plain)}
        self._columns = {name: self._columns_of(name) for name in self.tables}

    def rows(self, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        return self._select(table, [self._column(table, name) for name in columns])

    def integers(self, table: str, *columns: str) -> Array:
        """Rows × columns, with NO_TIME, which is negative, for what is not an integer."""
        names = [self._column(table, name) for name in columns]
        expressions = [f"CASE typeof({name}) WHEN 'integer' THEN {name} ELSE {NO_TIME} END" for name in names]
        rows = self._select(table, expressions)
        return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, len(columns))

    def strings(self, keys: Iterable[int]) -> dict[int, str]:
        """The texts that have these ids in the export's table of strings."""
        wanted = set(keys)
        return {key: str(text) for key, text in self.rows("StringIds", "id", "value") if key in wanted and text}

    def host(self) -> str | None:
        """The host's name. No other row of its table is read, since they hold the job's environment."""
        table = "TARGET_INFO_SYSTEM_ENV"
        only_the_host = f"CASE {self._column(table, 'name')} WHEN 'Hostname' THEN {self._column(table, 'value')} END"
        names = {str(name) for (name,) in self._select(table, [only_the_host]) if name}
        return names.pop() if len(names) == 1 else None

    def _columns_of(self, table: str) -> set[str]:
        return {name for (name,) in self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])}

    def _column(self, table: str, name: str) -> str:
        """The column's name in SQL, or NULL if the table lacks it."""
        return f'"{name}"' if name in self._columns.get(table, ()) else "NULL"

    def _select(self, table: str, expressions: list[str]) -> Iterator[tuple[Any, ...]]:
        if table not in self.tables:
            return
        query = f"SELECT {', '.join(expressions)} FROM {table}"
        count = 0
        try:
            for count, row in enumerate(self._connection.execute(query), 1):
                if count % _ROWS_BETWEEN_CHECKS == 0:
                    self._monitor.advance()
                yield row
        except sqlite3.DatabaseError as error:
            if table not in self._damaged:
                self._batch.report(None, f"{table} is damaged after {count:,} rows ({error}). Export it again")
            self._damaged.add(table)
