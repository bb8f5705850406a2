"""Lines of text as Arrow columns, so that readers work on a whole chunk at once. Patterns are RE2."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

from parsers.core import limits
from parsers.core.model.figures import Array
from parsers.core.readers.prefixes import PREFIX

_LINES_WORTH_ARROW = 200
_LINES_WORTH_A_THREAD = 10_000
_LINES_CONVERTED_AT_ONCE = 4096  # to Python strings, which take far more memory
_AUTOMATON_BYTES = 64 * limits.MB  # at most; with RE2's default it keeps forgetting its states, and is ten times slower

T = TypeVar("T")


@dataclass(frozen=True)
class Lines:
    """Some lines of a file, each with its line number."""

    text: pa.Array
    numbers: Array

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Yields each line's number and text. That is far slower than the other methods."""
        for start in range(0, len(self), _LINES_CONVERTED_AT_ONCE):
            some = slice(start, start + _LINES_CONVERTED_AT_ONCE)
            yield from zip(self.numbers[some].tolist(), self.text[some].to_pylist(), strict=True)

    def __getitem__(self, some: slice) -> "Lines":
        return Lines(self.text[some], self.numbers[some])

    def where(self, mask: pa.Array | Array) -> "Lines":
        mask = as_mask(mask)
        return self if mask.all() else Lines(self.text.filter(pa.array(mask, pa.bool_())), self.numbers[mask])

    def have(self, pattern: str) -> Array:
        """For each line, whether the pattern occurs in it."""
        if len(self) < _LINES_WORTH_ARROW:
            match = _compiled_together((pattern,)).Match  # a call costs a fifth of one to `search`
            return np.array([bool(match(text.encode())) for text in self.text.to_pylist()], bool)
        return as_mask(in_parallel(lambda text: pc.match_substring_regex(text, pattern), self.text))

    def matching(self, pattern: str) -> "Lines":
        return self.where(self.have(pattern))

    def bare(self, prefix: str = PREFIX) -> "Lines":
        """The lines without their launcher prefixes."""

        def strip(text: pa.Array) -> pa.Array:
            return pc.replace_substring_regex(text, f"^{prefix}", "", max_replacements=1)

        return Lines(in_parallel(strip, self.text), self.numbers)

    def parted(self, seam: str) -> "Lines":
        """Cuts lines between the pattern's two groups. Two processes that write at once leave two records on one."""
        with_breaks = pc.replace_substring_regex(self.text, seam, "\\1\n\\2")
        pieces = pc.split_pattern(with_breaks, "\n")
        whole_line_of_piece = pc.list_parent_indices(pieces).to_numpy()
        return Lines(pieces.flatten(), self.numbers[whole_line_of_piece])

    def extract(self, pattern: str) -> tuple[dict[str, pa.Array], "Lines"]:
        """The named groups and `line` of the lines that match, and the other lines. A group not taken is ""."""
        groups = in_parallel(lambda text: pc.extract_regex(text, pattern), self.text)
        matched = as_mask(groups.is_valid())
        if groups.null_count:
            groups = groups.filter(matched)
        fields = {group.name: groups.field(group.name) for group in groups.type}
        fields["line"] = pa.array(self.numbers[matched])
        return fields, self.where(~matched)


@dataclass(frozen=True)
class Chunk:
    """Whole lines of valid UTF-8, each ending in LF, without carriage returns, NULs or escape sequences."""

    data: bytes
    numbers: Array  # what follows a lone CR is a line here, but keeps the number that an editor would show

    _lines: list[Lines] = field(default_factory=list)  # filled on first use
    _started: dict[object, Future[Any]] = field(default_factory=dict)

    def start(self, work: Callable[["Chunk"], object]) -> None:
        """Begins on another thread what `result_of` will be asked for."""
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
        with_lfs = _arrow_texts(self.data, np.append(0, ends + 1), pa.binary())
        return Lines(pc.binary_slice(with_lfs, 0, -1).view(pa.string()), self.numbers)

    def has(self, pattern: str) -> bool:
        """Whether the pattern occurs anywhere; `^` and `$` hold at each line's ends."""
        return _compiled(f"(?m){pattern}").search(self.data) is not None

    def which_of(self, patterns: tuple[str, ...]) -> set[str]:
        """Those that it `has`, found in one pass."""
        return {patterns[index] for index in _compiled_together(patterns).Match(self.data) or ()}


@cache
def _compiled_together(patterns: tuple[str, ...]) -> Any:
    options = re2.Options()
    options.max_mem = _AUTOMATON_BYTES
    together = re2.Set.SearchSet(options)
    for pattern in patterns:
        together.Add(f"(?m){pattern}".encode())
    together.Compile()
    return together


@cache
def _compiled(pattern: str) -> Any:
    """Arrow compiles a pattern anew for each call, which takes longer than searching a small file."""
    options = re2.Options()
    options.never_capture = True
    return re2.compile(pattern.encode(), options)


def _arrow_texts(data: bytes, bounds: Array, type: pa.DataType) -> pa.Array:
    """The bytes between each two bounds, without a copy."""
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(type, len(bounds) - 1, buffers)


def as_mask(values: pa.Array | Array) -> Array:
    mask: Array = values if isinstance(values, np.ndarray) else values.to_numpy(zero_copy_only=False)
    return mask


def in_parallel(work: Callable[[pa.Array], pa.Array], values: pa.Array) -> pa.Array:
    """Applies `work` to slices of the values in threads. Arrow's string functions release the GIL, but use one core."""
    threads = min(pa.cpu_count(), len(values) // _LINES_WORTH_A_THREAD)
    if threads < 2:
        return work(values)
    size = math.ceil(len(values) / threads)
    slices = [values[start : start + size] for start in range(0, len(values), size)]
    return pa.concat_arrays(list(_threads("lines").map(work, slices)))


@cache
def _threads(purpose: str) -> ThreadPoolExecutor:
    """A pool for each purpose, since work on a chunk may wait for work on its lines."""
    return ThreadPoolExecutor(pa.cpu_count(), f"gpulens-{purpose}")
