"""Lines of text as Arrow columns, so that readers work on a whole chunk at once. Patterns are RE2."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers.prefixes import PREFIX

_WORTH_A_THREAD = 10_000

T = TypeVar("T")


@dataclass(frozen=True)
class Lines:
    text: pa.Array
    numbers: Array

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Line by line, for the few lines that need it."""
        for start in range(0, len(self), 4096):
            part = slice(start, start + 4096)
            yield from zip(self.numbers[part].tolist(), self.text[part].to_pylist(), strict=True)

    def where(self, mask: pa.Array | Array) -> "Lines":
        mask = as_mask(mask)
        return self if mask.all() else Lines(self.text.filter(mask), self.numbers[mask])

    def have(self, pattern: str) -> Array:
        """For each line, whether the pattern occurs in it."""
        return as_mask(in_parallel(lambda text: pc.match_substring_regex(text, pattern), self.text))

    def matching(self, pattern: str) -> "Lines":
        return self.where(self.have(pattern))

    def bare(self, prefix: str = PREFIX) -> "Lines":
        """Without launcher prefixes."""
        stripped = in_parallel(
            lambda text: pc.replace_substring_regex(text, f"^{prefix}", "", max_replacements=1), self.text
        )
        return Lines(stripped, self.numbers)

    def parted(self, seam: str) -> "Lines":
        """Two processes that write at once leave two records on one line. Cuts between the pattern's two groups."""
        pieces = pc.split_pattern(pc.replace_substring_regex(self.text, seam, "\\1\n\\2"), "\n")
        return Lines(pieces.flatten(), self.numbers[pc.list_parent_indices(pieces).to_numpy()])

    def extract(self, pattern: str) -> tuple[dict[str, pa.Array], "Lines"]:
        """The named groups and `line` of the lines that match, and the other lines. A group not taken is ""."""
        groups = in_parallel(lambda text: pc.extract_regex(text, pattern), self.text)
        matched = as_mask(groups.is_valid())
        groups = groups.filter(matched) if groups.null_count else groups
        fields = {group.name: groups.field(group.name) for group in groups.type}
        return fields | {"line": pa.array(self.numbers[matched])}, self.where(~matched)


@dataclass(frozen=True)
class Chunk:
    """Whole lines of valid UTF-8, each ending in LF, without carriage returns, NULs or escape sequences."""

    data: bytes
    numbers: Array  # what follows a lone CR is a line here, but keeps the number that an editor would show

    _lines: list[Lines] = field(default_factory=list)
    _started: dict[object, Future[Any]] = field(default_factory=dict)

    def start(self, work: Callable[["Chunk"], object]) -> None:
        """Begin on another thread what `result_of` will be asked for."""
        self._started[work] = _threads("chunks").submit(work, self)

    def result_of(self, work: Callable[["Chunk"], T]) -> T:
        started = self._started.get(work)
        return started.result() if started else work(self)

    @property
    def lines(self) -> Lines:
        # cached_property has one lock for all instances before Python 3.12, which would make the threads queue.
        if not self._lines:
            self._lines.append(self._split())
        return self._lines[0]

    def _split(self) -> Lines:
        # Several times faster than Arrow's split_pattern.
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n"))
        ended = _pieces(self.data, np.append(0, ends + 1), pa.binary())
        return Lines(pc.binary_slice(ended, 0, -1).view(pa.string()), self.numbers)

    def has(self, pattern: str) -> bool:
        """Whether the pattern occurs anywhere; `^` and `$` hold at each line's ends."""
        whole = _pieces(self.data, np.array([0, len(self.data)]), pa.string())
        return bool(pc.match_substring_regex(whole, f"(?m){pattern}")[0].as_py())


def _pieces(data: bytes, bounds: Array, type: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(
        type, len(bounds) - 1, [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)]
    )


def as_mask(values: pa.Array | Array) -> Array:
    mask: Array = values if isinstance(values, np.ndarray) else values.to_numpy(zero_copy_only=False)
    return mask


def in_parallel(work: Callable[[pa.Array], pa.Array], values: pa.Array) -> pa.Array:
    """Arrow's string functions release the GIL but use one thread each."""
    threads = min(pa.cpu_count(), len(values) // _WORTH_A_THREAD)
    if threads < 2:
        return work(values)
    size = -(-len(values) // threads)
    return pa.concat_arrays(
        list(_threads("lines").map(work, (values[at : at + size] for at in range(0, len(values), size))))
    )


@cache
def _threads(purpose: str) -> ThreadPoolExecutor:
    """A pool for each purpose, since work on a chunk may wait for work on its lines."""
    return ThreadPoolExecutor(pa.cpu_count(), f"gpulens-{purpose}")
