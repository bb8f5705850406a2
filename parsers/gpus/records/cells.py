"""Turns the tools' cells into samples. Every reader names its cells by the keys used here."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers.batch import Batch
from parsers.core.readers.lines import as_mask
from parsers.core.readers.numbers import to_numbers
from parsers.core.readers.pci import bus_id_in
from parsers.gpus.records import SAMPLES, Slowdown

# The key of a cell that says `Active` or `Not Active`.
FLAGS = {f"is_{reason.name}".lower(): reason for reason in Slowdown}
FAILURE = r"ERR!|(?i:GPU requires reset|Unknown Error|GPU is lost)"

_NUMBERS = ("temp_c", "power_w", "sm_mhz", "max_sm_mhz", "memory_mib", "uncorrected", "link_width", "max_link_width")
_TEXTS = ("host", "uuid", "name", "failure")
_NUMBER = r"^\s*(?P<number>-?\d{1,15}(?:\.\d+)?(?:[eE]\+?\d\d?)?)(?:[^\d.,]|$)"
_MISSING = r"^(?:\[.*\]|N/A|-|)$"
_STAMP = (
    r"^(?:(?P<year>(?:19|20)\d\d)[-/]?(?P<month>\d\d)[-/]?(?P<day>\d\d)[T_ ]+)?"
    r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d(?:\.\d+)?)"
)
_UNIX_TIMES = (1e9, 4e9)
_BLANK_IN_DCGM = 2**31 - 16  # from here on, its numbers stand for a missing value
_MOST_GPUS = 2**16


def add_samples(batch: Batch, lines: Sequence[int] | pa.Array, cells: Mapping[str, pa.Array]) -> None:
    """Besides the fields of SAMPLES, the keys are `time`, `util` in percent, `memory_gib`, `recovery` and FLAGS."""
    if not len(lines):
        return
    texts = {key: pc.utf8_trim(values.fill_null(""), ' \t"') for key, values in cells.items()}
    columns: dict[str, object] = {key: _known(texts[key]) for key in _TEXTS if key in texts}
    columns |= {key: _numbers(texts[key]) for key in (*_NUMBERS, "util_frac", "last_xid") if key in texts}
    columns |= {key: _is_yes(texts[key]) for key in ("remap_pending", "remap_failed") if key in texts}
    if "util" in texts:
        columns["util_frac"] = _numbers(texts["util"]) / 100
    if "memory_gib" in texts:
        columns["memory_mib"] = _numbers(texts["memory_gib"]) * 1024
    if "index" in texts:
        index = _numbers(texts["index"])
        is_index = (index >= 0) & (index < _MOST_GPUS)
        columns["index"] = pa.array(np.where(is_index, index, 0).astype(np.int32), mask=~is_index)
    if "bus_id" in texts:
        distinct = texts["bus_id"].dictionary_encode()
        columns["bus_id"] = pa.array(map(bus_id_in, distinct.dictionary.to_pylist()), pa.string()).take(
            distinct.indices
        )
    if "time" in texts:
        columns["wall_s"] = _wall_times(texts["time"])
    if "recovery" in texts:
        needs_one = pc.match_substring_regex(texts["recovery"], "^(?:Yes|Reset|Reboot|Drain)")
        columns["failure"] = pc.if_else(
            needs_one, "GPU requires reset", columns.get("failure", pa.scalar(None, pa.string()))
        )
    batch.add(SAMPLES, line=lines, reasons=_reasons(texts), **columns)
    batch.records += len(lines)


def add_sample_rows(batch: Batch, rows: Sequence[Mapping[str, str]]) -> None:
    """Each row has its `line` too."""
    keys = {key for row in rows for key in row} - {"line"}
    cells = {key: pa.array([row.get(key) for row in rows], pa.string()) for key in keys}
    add_samples(batch, [int(row["line"]) for row in rows], cells)


def _known(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(texts, _MISSING), None, texts)


def _part(found: pa.Array, name: str) -> Array:
    """A group of a pattern as numbers, NaN where it took no part."""
    texts = pc.if_else(found.is_valid(), found.field(name), "")
    numbers: Array = to_numbers(texts).to_numpy(zero_copy_only=False)
    return numbers


def _numbers(texts: pa.Array) -> Array:
    numbers = _part(pc.extract_regex(texts, _NUMBER), "number")
    return np.where(numbers < _BLANK_IN_DCGM, numbers, np.nan)


def _is_yes(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(_known(texts), "^(?:Yes|[1-9])")


def _reasons(texts: Mapping[str, pa.Array]) -> pa.Array | None:
    if "reasons" in texts:
        distinct = texts["reasons"].dictionary_encode()
        return pa.array(map(_mask_in, distinct.dictionary.to_pylist()), pa.int64()).take(distinct.indices)
    flags = {reason: texts[key] for key, reason in FLAGS.items() if key in texts}
    if not flags:
        return None
    masks = sum(as_mask(pc.equal(values, "Active")) * int(reason) for reason, values in flags.items())
    is_known = np.any([as_mask(pc.ends_with(values, "Active")) for values in flags.values()], axis=0)
    return pa.array(masks, pa.int64(), mask=~is_known)


def _mask_in(text: str) -> int | None:
    try:
        mask = int(text, 16) if text.startswith("0x") else int(text)
    except ValueError:
        return None
    return mask if 0 <= mask < _BLANK_IN_DCGM else None


def _wall_times(texts: pa.Array) -> Array:
    found = pc.extract_regex(texts, _STAMP)
    year, month, day, hour, minute, second = (_part(found, field.name) for field in found.type)
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(float) + np.nan_to_num(day - 1)
    stamped = ((days * 24 + hour) * 60 + minute) * 60 + second
    unix = _part(pc.extract_regex(texts, _NUMBER), "number")
    return np.where((unix > _UNIX_TIMES[0]) & (unix < _UNIX_TIMES[1]), unix, stamped)
