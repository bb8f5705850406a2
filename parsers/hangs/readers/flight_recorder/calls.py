"""A dump's entries as columns."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from operator import is_, itemgetter
from typing import Any, NamedTuple

import numpy as np

from parsers.core.quantities import NS_PER_S
from parsers.hangs import limits
from parsers.hangs.readers.flight_recorder.document import Entry
from parsers.hangs.records.frames import Frame, location_of
from parsers.hangs.records.names import BATCH, P2P_OPS, op_named

_PEER = re.compile(r"\d+(?:->|<-)(\d{1,7})")
_MOST_TENSORS = 8  # of a call; more are not counted
_MOST_DIMENSIONS = 16
_MOST_ELEMENTS = 2**62
_LONGEST_DTYPE = 40
_LONGEST_NAME = 1000
_FRAME_FIELDS = itemgetter("name", "filename", "line")


class _Operation(NamedTuple):
    backend: str
    op: str
    peer: int | None


class _Inputs(NamedTuple):
    sizes: str | None
    elements: int | None


@lru_cache(1024)
def operation_of(profiling_name: str) -> _Operation:
    backend, _, name = profiling_name.rpartition(":")
    peer = _PEER.search(name)
    return _Operation(backend, op_named(name.partition(" ")[0]), int(peer[1]) if peer else None)


def columns_of(entries: Sequence[Entry], is_gloo: bool) -> dict[str, Any]:
    operations = [operation_of(entry.profiling_name) for entry in entries]
    groups = [entry.process_group or (str(entry.pg_id), "") for entry in entries]
    inputs = [_inputs_of(entry.input_sizes) for entry in entries]
    columns: dict[str, Any] = {
        "group": [name for name, _ in groups],
        "description": [description or None for _, description in groups],
        "op": [operation.op for operation in operations],
        "peer": [operation.peer for operation in operations],
        "is_p2p": [entry.is_p2p or each.op in P2P_OPS for entry, each in zip(entries, operations, strict=True)],
        "sizes": [each.sizes for each in inputs],
        "elements": [each.elements for each in inputs],
        "dtype": [_dtype_of(entry.input_dtypes) for entry in entries],
        "state": [_gloos_state(entry) if is_gloo else entry.state for entry in entries],
        "time_s": np.array([entry.time_created_ns or np.nan for entry in entries]) / NS_PER_S,
        "location": _locations(entries),
    }
    columns["sequence"] = _sequences(entries, columns)
    _settle_states(columns, in_order=not is_gloo)
    return columns


def _gloos_state(entry: Entry) -> str:
    return "completed" if entry.retired else entry.state


def _sequences(entries: Sequence[Entry], columns: dict[str, Any]) -> list[int | None]:
    """Version 1 counts sends and receives too, so in a group that has any, the ranks' numbers do not match."""
    if entries[0].collective_seq_id is not None:
        return [entry.collective_seq_id for entry in entries]
    uneven = {group for group, is_p2p in zip(columns["group"], columns["is_p2p"], strict=True) if is_p2p}
    return [None if group in uneven else entry.seq_id for group, entry in zip(columns["group"], entries, strict=True)]


def _settle_states(columns: dict[str, Any], in_order: bool) -> None:
    """Adds `is_open` and `is_in_batch`. Calls within a batch or a CUDA graph never get a state of their own."""
    groups, ops, states = columns["group"], columns["op"], columns["state"]
    is_p2p, sequences = columns["is_p2p"], columns["sequence"]
    is_in_batch = [False] * len(ops)
    finished_groups = set()
    batch: int | None = None
    for row in reversed(range(len(ops))):
        if ops[row].endswith(BATCH) and (batch is None or sequences[row] != sequences[batch] or ops[row] == BATCH):
            batch = row
        elif batch is not None and groups[row] == groups[batch] and _may_be_batched(columns, row, batch):
            is_in_batch[row] = True
            is_p2p[batch] = is_p2p[batch] or is_p2p[row]
            states[row] = states[batch]
        else:
            batch = None
        if is_p2p[row] or not in_order:
            continue
        if states[row] == "completed":
            finished_groups.add(groups[row])
        elif groups[row] in finished_groups:
            states[row] = "completed"
    columns["is_in_batch"] = is_in_batch
    columns["is_open"] = [state != "completed" for state in states]


def _may_be_batched(columns: dict[str, Any], row: int, batch: int) -> bool:
    if columns["is_p2p"][row]:
        return bool(columns["state"][row] != "completed")
    return not columns["is_p2p"][batch] and columns["sequence"][row] == columns["sequence"][batch]


def _inputs_of(sizes: Any) -> _Inputs:
    if not isinstance(sizes, list) or not sizes:
        return _Inputs(None, None)
    try:
        shapes = tuple([tuple(shape[:_MOST_DIMENSIONS]) for shape in sizes[:_MOST_TENSORS]])
        return _described(shapes, len(sizes))
    except (TypeError, KeyError):
        return _Inputs(None, None)


@lru_cache(4096)
def _described(shapes: tuple[tuple[Any, ...], ...], tensors: int) -> _Inputs:
    if not all(isinstance(size, int) and size >= 0 for shape in shapes for size in shape):
        return _Inputs(None, None)
    text = ", ".join("×".join(map(str, shape)) or "1" for shape in shapes)
    if tensors > len(shapes):
        return _Inputs(f"{text} and {tensors - len(shapes):,} more", None)
    elements = sum(map(prod, shapes))
    return _Inputs(text, elements if elements < _MOST_ELEMENTS else None)


def _dtype_of(dtypes: Any) -> str | None:
    has_one = isinstance(dtypes, list) and dtypes and isinstance(dtypes[0], str)
    return dtypes[0][:_LONGEST_DTYPE] if has_one and dtypes[0].isascii() else None


def _locations(entries: Sequence[Entry]) -> list[str | None]:
    """PyTorch's pickles share their frames, so most stacks are known by their frames' identities."""
    latest: dict[tuple[int, int], tuple[list[Any], str | None]] = {}  # by the stack's depth and middle frame
    locations: list[str | None] = []
    for entry in entries:
        if not isinstance(entry.frames, list) or not entry.frames:
            locations.append(None)
            continue
        frames = entry.frames[: limits.FRAMES]
        key = len(frames), id(frames[len(frames) // 2])
        known = latest.get(key)
        if not known or not all(map(is_, frames, known[0])):
            known = latest[key] = frames, _location_in(frames)
        locations.append(known[1])
    return locations


def _location_in(frames: list[Any]) -> str | None:
    try:
        return _location_of_fields(tuple(map(_FRAME_FIELDS, frames)))
    except (TypeError, KeyError):
        return None


@lru_cache(1024)
def _location_of_fields(frames: tuple[tuple[Any, Any, Any], ...]) -> str | None:
    if not all(
        isinstance(name, str) and isinstance(file, str) and isinstance(line, int) for name, file, line in frames
    ):
        return None
    return location_of([Frame(name[:_LONGEST_NAME], file[-_LONGEST_NAME:], line) for name, file, line in frames])
