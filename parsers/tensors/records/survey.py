"""From a file's contents to its records: the tensors are checked, listed, and then measured one by one."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePath
from typing import Any

import msgspec

from parsers.core.errors import UnreadableError
from parsers.core.limits import DECOMPRESSION_RATIO
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.sources.random_access import RandomAccessFile, open_random_access
from parsers.core.sources.stream import Stream
from parsers.core.words import byte_size, counted
from parsers.tensors import limits
from parsers.tensors.analysis.dump_error import error_of
from parsers.tensors.analysis.summary import summarise
from parsers.tensors.records import ERRORS, TENSORS, dumps
from parsers.tensors.records.contents import (
    Contents,
    Entry,
    Refused,
    Unsupported,
    cut_off,
    printable,
    shape_text,
    too_many_tensors,
)
from parsers.tensors.records.tensor import Tensor

_COMPRESSION_SUFFIXES = (".gz", ".xz", ".bz2", ".zst")
_BAD_CHECKSUM = "fails its checksum, so some values may be wrong"
_OTHER_SHAPE = "its shape is not the original's, so the error is unknown"


class TensorReader(FileReader):
    """The base of every tensor format. A format only has to say where its tensors lie."""

    @abstractmethod
    def contents(self, file: RandomAccessFile) -> Contents:
        """List the file's tensors from its headers, without reading their values."""

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        with open_random_access(stream) as file:
            survey = _Survey(file, self.contents(file), _stem(stream.source.name))
            size = max(file.size, survey.nbytes)
            if size <= limits.READ_AT_ONCE_BYTES or survey.is_dump:
                survey.measure(after_each=lambda: None)
            elif job.thorough:
                survey.measure(after_each=lambda: job.offer_preview(survey.preview))
            else:
                batch.deferred = True
                batch.detail = f"{byte_size(size)} of tensors, only listed until the Tensors tab or a view asks"
            survey.fill(batch)


class _Survey:
    """What is known so far about one file's tensors."""

    def __init__(self, file: RandomAccessFile, contents: Contents, stem: str) -> None:
        _check_count(contents)
        self._file = file
        self._damage = contents.damage
        self._dump_labels = dumps.labels_of(contents, stem)
        names = _distinct_names(contents, stem)
        self._entries = dict(zip(names, _checked_against_file(contents, file.size), strict=True))
        self._rows = {
            name: {"name": name, **self._dump_labels, **_header_columns(entry), **contents.columns.get(position, {})}
            for position, (name, entry) in enumerate(self._entries.items())
            if not isinstance(entry, Refused)
        }
        self._error_rows: list[dict[str, Any]] = []
        self._failed_checksum: set[str] = set()

    @property
    def is_dump(self) -> bool:
        return bool(self._dump_labels)

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self._tensors().values())

    def measure(self, after_each: Callable[[], None]) -> None:
        """Reads the values, and adds each tensor's statistics to its row."""
        passes_checksum = cache(self._file.passes_checksum)  # tensors can share an extent
        previous_extent = None
        for name, tensor in self._tensors().items():
            if tensor.extent != previous_extent:
                self._file.delete_inflated_copies()
            previous_extent = tensor.extent
            try:
                if not passes_checksum(tensor.extent):
                    self._rows[name]["note"] = _BAD_CHECKSUM
                    self._failed_checksum.add(name)
                self._rows[name] |= summarise(self._file, tensor)
            except UnreadableError as error:
                self._entries[name] = Refused(str(error))
                del self._rows[name]
            after_each()
        if self.is_dump:
            self._measure_error()

    def preview(self) -> Batch:
        batch = Batch()
        self.fill(batch)
        return batch

    def fill(self, batch: Batch) -> None:
        if self._damage:
            batch.report(None, self._damage)
        unsupported = []
        for name, entry in self._entries.items():
            if isinstance(entry, Tensor):
                batch.records += 1
                if name in self._failed_checksum:
                    batch.report(None, f"{name}: {_BAD_CHECKSUM}. Copy the file again")
            elif isinstance(entry, Refused) or entry.may_be_damage:
                batch.reject(None, f"{name}: {entry.reason}")
            else:
                unsupported.append(f"{name}: {entry.reason}")
        if unsupported:
            batch.skipped += len(unsupported)
            if batch.detail:
                batch.detail += "; "
            batch.detail += f"{counted(len(unsupported), 'tensor')} without statistics ({unsupported[0]})"
        batch.add_rows(TENSORS, list(self._rows.values()))
        batch.add_rows(ERRORS, self._error_rows)

    def _tensors(self) -> dict[str, Tensor]:
        return {name: entry for name, entry in self._entries.items() if isinstance(entry, Tensor)}

    def _measure_error(self) -> None:
        tensors = self._tensors()
        if dumps.ORIGINAL not in tensors or dumps.RESTORED not in tensors:
            return
        absmax = self._rows[dumps.ORIGINAL].get("absmax")
        error = error_of(self._file, tensors[dumps.ORIGINAL], tensors[dumps.RESTORED], absmax)
        self._error_rows.append(self._dump_labels | (error or {}))
        if error is None:
            self._rows[dumps.RESTORED].setdefault("note", _OTHER_SHAPE)


def _check_count(contents: Contents) -> None:
    if len(contents.entries) > limits.TENSORS:
        raise too_many_tensors()
    if not contents.entries:
        if contents.damage:
            raise UnreadableError(contents.damage)
        raise NotThisFormatError("it holds no tensors")


def _stem(file: str) -> str:
    """`w.0` for `w.0.npy` and for `w.0.npy.gz`."""
    path = PurePath(file)
    if path.suffix in _COMPRESSION_SUFFIXES:
        path = PurePath(path.stem)
    return printable(path.stem)


def _distinct_names(contents: Contents, stem: str) -> Iterator[str]:
    """A name for each entry, with `#2` for one that repeats, as in `{"a.b": x, "a": {"b": y}}`."""
    uses: Counter[str] = Counter()
    for stated, _ in contents.entries:
        base = printable(stated) or stem
        name = base
        while uses[name]:
            uses[base] += 1
            name = f"{base} #{uses[base]}"
        uses[name] = 1
        yield name


def _checked_against_file(contents: Contents, file_size: int) -> Iterator[Entry]:
    """Each entry, refused if the file does not hold it, or if it repeats its values absurdly often."""
    limit = _most_values(contents, file_size)
    values_left = limit
    for _, entry in contents.entries:
        if not isinstance(entry, Tensor):
            yield entry
            continue
        end = entry.extent.start + (entry.extent.deflated_size or entry.end)
        if end > file_size and entry.extent.content is None:
            yield cut_off(end, file_size)
        elif entry.count > values_left:
            yield Refused(f"its shape {shape_text(entry.shape)} goes past this file's limit of {limit:,} values")
        else:
            values_left -= entry.count
            yield entry


def _most_values(contents: Contents, file_size: int) -> int:
    extents = {entry.extent for _, entry in contents.entries if isinstance(entry, Tensor)}
    claimed_deflated = sum(extent.deflated_size or 0 for extent in extents)
    deflated = min(file_size, claimed_deflated)
    return limits.FREE_VALUES + limits.VALUES_PER_BYTE * file_size + DECOMPRESSION_RATIO * deflated


def _header_columns(entry: Tensor | Unsupported) -> dict[str, Any]:
    """The columns that are known without reading the values."""
    row = {
        "dtype": printable(entry.dtype) if entry.dtype else None,
        "shape": None if entry.shape is None else shape_text(entry.shape),
    }
    if isinstance(entry, Unsupported):
        return row | {"note": entry.reason}
    return row | {"count": entry.count, "layout": msgspec.msgpack.encode(entry)}
