"""The stretches of the Trainer's output in which nothing happens: one bar advances, and each entry is like the last."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers import alike_lines
from parsers.core.readers.alike_lines import are_named_numbers, cells_like, numbers_like, stretches
from parsers.core.readers.lines import Chunk, Lines, as_mask
from parsers.core.readers.numbers import to_numbers
from parsers.training import limits

_ENTRY_START = "{'loss': "
_KEY = re.compile(r"[{ ]'([\w/]+)':")
_OWN_KEYS = {"step", "global_step/max_steps"}  # an entry with one of these says where it belongs
_TOTAL = re.compile(r"\d/(\d{1,15}) \[", re.ASCII)
_CLOCK = r"\[(?:(?P<hours>\d{1,6}):)?(?P<minutes>\d\d):(?P<seconds>\d\d)<"
_BYTES_SEARCHED_FOR_A_BAR = 4096
_ENTRIES_READ_SINGLY = 2  # at each end of a stretch, which leaves the reader's state as all of them would


class Stretch(NamedTuple):
    """Entries with their bars."""

    start: int  # among the lines
    stop: int
    total_steps: int
    metrics: list[str]
    values: Array
    origins: dict[str, Array]  # line, step and epoch
    elapsed_s: Array


def without_overdrawn_bars(chunk: Chunk, signature: str) -> Lines:
    """The lines with the signature. A bar that is drawn again at once tells nothing, if it is like the middle one."""
    lines = chunk.lines
    half = len(chunk.data) // 2
    middle = chunk.data[half : half + _BYTES_SEARCHED_FOR_A_BAR].decode(errors="ignore")
    bar = _TOTAL.search(middle) if len(lines) >= alike_lines.SHORTEST_STRETCH else None
    if not bar:
        return lines.matching(signature)
    is_bar = _are_bars_under_way(lines, bar[1])
    is_kept = is_bar.copy()
    is_kept[~is_bar] = lines.where(~is_bar).have(signature)
    rows = np.flatnonzero(is_kept)
    is_overdrawn = is_bar[rows[:-1]] & is_bar[rows[1:]]
    is_kept[rows[:-1][is_overdrawn]] = False
    return lines.where(is_kept)


def _are_bars_under_way(lines: Lines, total: str) -> Array:
    return lines.have(rf"^ *\d+%\|[^|{{]*\| *[1-9]\d{{0,14}}/{total} {_CLOCK}[^|{{=]*$")


def uneventful_stretches(lines: Lines) -> Iterator[Stretch]:
    entries = np.flatnonzero(as_mask(pc.starts_with(lines.text, _ENTRY_START)))
    entries = entries[entries > 0]
    if not len(entries):
        return
    middle = int(entries[len(entries) // 2])
    model, bar = lines.text[middle].as_py(), _TOTAL.search(lines.text[middle - 1].as_py())
    keys = _keys_of(model)
    if not (keys and bar):
        return
    positions, cells = cells_like(model, lines.text.take(entries), ",")
    entries, values = entries[positions], numbers_like(model.split(","), cells)
    epochs = values[:, keys.index("epoch")]
    steps, elapsed_s = _steps_and_times(lines.text.take(entries - 1), bar[1])

    is_uneventful = _are_bars_under_way(lines, bar[1])
    follows_a_new_bar = is_uneventful[entries - 1] & (steps > np.append(np.inf, steps[:-1]))
    is_uneventful[entries] = follows_a_new_bar & np.isfinite(values).all(axis=1) & (abs(epochs) <= limits.LARGEST_STEP)
    metrics = [key for key in keys if key != "epoch"]
    values = np.delete(values, keys.index("epoch"), axis=1)
    for start, stop in stretches(is_uneventful):
        first, last = np.searchsorted(entries, [start, stop])
        first, last = first + _ENTRIES_READ_SINGLY, last - _ENTRIES_READ_SINGLY
        if first < last:
            own = slice(first, last)
            origins = {"line": lines.numbers[entries[own]], "step": steps[own], "epoch": epochs[own]}
            yield Stretch(
                entries[first - 1] + 1,
                entries[last - 1] + 1,
                int(bar[1]),
                metrics,
                values[own],
                origins,
                elapsed_s[own],
            )


def _keys_of(entry: str) -> list[str]:
    """Empty unless it is a plain entry with an epoch."""
    cells = entry.split(",")
    keys = [found[1] for cell in cells if (found := _KEY.match(cell))]
    is_one_dict = entry.endswith("}") and entry.count("{") == entry.count("}") == 1
    is_plain = is_one_dict and len(set(keys)) == len(cells) and are_named_numbers(cells)
    return keys if is_plain and "epoch" in keys and not _OWN_KEYS & set(keys) else []


def _steps_and_times(bars: pa.Array, total: str) -> tuple[Array, Array]:
    parts = pc.extract_regex(bars, rf"\| *(?P<done>\d{{1,15}})/{total} {_CLOCK}")
    done, hours, minutes, seconds = (to_numbers(part).to_numpy(zero_copy_only=False) for part in parts.flatten())
    return done, 3600 * np.nan_to_num(hours) + 60 * minutes + seconds
