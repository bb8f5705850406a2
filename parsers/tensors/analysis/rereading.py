"""Going back to the files, for what the records do not hold."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import msgspec

from parsers.core.errors import GpulensError, UnreadableError, cause_of
from parsers.core.loading.results import FileResult
from parsers.core.model.views import Row
from parsers.core.sources.random_access import RandomAccessFile, open_random_access
from parsers.core.tables.data import Data
from parsers.tensors.analysis.tensor import Tensor

T = TypeVar("T")

# By the file's reading and not by Data, which is made anew for each turn of a dial.
_kept: WeakKeyDictionary[FileResult, dict[Hashable, Any]] = WeakKeyDictionary()


def tensor_of(row: Row) -> Tensor:
    return msgspec.msgpack.decode(row["layout"], type=Tensor)


def from_values(
    data: Data, rows: Sequence[Row], label: str, compute: Callable[..., T], *arguments: Hashable
) -> list[T]:
    """`compute(file, row, *arguments)` for each tensor's record, worked out once for as long as its file is loaded."""
    results = data.derived(_parts)

    def place(row: Row) -> tuple[dict[Hashable, Any], Hashable]:
        return _kept.setdefault(results[row["file"]], {}), (compute, row["name"], *arguments)

    missing = [row for row in rows for kept, key in [place(row)] if key not in kept]
    if missing:
        data.monitor.start(label, sum(tensor.count * tensor.itemsize for tensor in map(tensor_of, missing)))
    for name, own in groupby(missing, lambda row: row["file"]):
        with reopened(data, name) as file:
            for row in own:
                kept, key = place(row)
                kept[key] = compute(file, row, *arguments)
                file.delete_inflated_copies()
    return [kept[key] for kept, key in map(place, rows)]


@contextmanager
def reopened(data: Data, name: str) -> Iterator[RandomAccessFile]:
    """Raises GpulensError if the file is no longer the one that the records describe."""
    source = data.derived(_parts)[name].source
    try:
        now = Path(source.path).stat()
        if (now.st_ino, now.st_mtime_ns) != (source.identity.inode, source.identity.modified_ns):
            raise UnreadableError("has changed since it was read. Reload it")
        monitor, done = data.monitor, data.monitor.done
        with data.open(name) as stream, open_random_access(stream) as file:
            file.monitor, monitor.done = monitor, done  # opening is no progress
            yield file
    except OSError as error:
        raise GpulensError(f"{name}: {cause_of(error)}") from None
    except UnreadableError as error:
        raise GpulensError(f"{name}: {error}") from None


def _parts(data: Data) -> dict[str, FileResult]:
    return {result.source.name: result for result in data.results}
