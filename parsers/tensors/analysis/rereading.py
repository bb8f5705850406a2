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
from parsers.core.sources.source import Source
from parsers.core.tables.data import Data
from parsers.tensors.records.tensor import Tensor

T = TypeVar("T")

# Kept with each file's result and not with Data, which is made anew whenever an option changes.
_computed: WeakKeyDictionary[FileResult, dict[Hashable, Any]] = WeakKeyDictionary()


def tensor_of(record: Row) -> Tensor:
    return msgspec.msgpack.decode(record["layout"], type=Tensor)


def compute_from_values(
    data: Data, records: Sequence[Row], label: str, compute: Callable[..., T], *arguments: Hashable
) -> list[T]:
    """`compute(file, record, *arguments)` for each tensor's record, with progress shown under `label`.

    Each answer is remembered for as long as its file stays loaded.
    """
    results = data.derived(_results_by_file)

    def answers_in_file(record: Row) -> dict[Hashable, Any]:
        return _computed.setdefault(results[record["file"]], {})

    def question(record: Row) -> Hashable:
        return (compute, record["name"], *arguments)

    missing = [record for record in records if question(record) not in answers_in_file(record)]
    if missing:
        data.monitor.start(label, sum(tensor_of(record).nbytes for record in missing))
    for name, in_file in groupby(missing, key=lambda record: record["file"]):
        with reopened(data, name) as file:
            for record in in_file:
                answers_in_file(record)[question(record)] = compute(file, record, *arguments)
                file.delete_inflated_copies()
    return [answers_in_file(record)[question(record)] for record in records]


@contextmanager
def reopened(data: Data, name: str) -> Iterator[RandomAccessFile]:
    """Opens a loaded file again. Raises GpulensError if it is no longer the one that the records describe."""
    source = data.derived(_results_by_file)[name].source
    try:
        if _has_changed(source):
            raise UnreadableError("has changed since it was read. Reload it")
        monitor = data.monitor
        done_before = monitor.done
        with data.open(name) as stream, open_random_access(stream) as file:
            file.monitor = monitor
            monitor.done = done_before  # the bytes read in opening it are not part of the work's total
            yield file
    except OSError as error:
        raise GpulensError(f"{name}: {cause_of(error)}") from None
    except UnreadableError as error:
        raise GpulensError(f"{name}: {error}") from None


def _has_changed(source: Source) -> bool:
    now = Path(source.path).stat()
    return now.st_ino != source.identity.inode or now.st_mtime_ns != source.identity.modified_ns


def _results_by_file(data: Data) -> dict[str, FileResult]:
    return {result.source.name: result for result in data.results}
