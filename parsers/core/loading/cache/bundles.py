"""Many small values in one file of the cache. A file for each would take longer than working them out again."""

import threading
from collections.abc import Collection
from contextlib import suppress
from typing import TypeVar

import msgspec
import numpy as np

from parsers.core.loading.cache import storage

_MOST_BYTES = storage.MOST_BYTES // 4  # since it is read and written as a whole

T = TypeVar("T")


class _Slot(msgspec.Struct, array_like=True):
    state: str  # of what the value was made from
    value: bytes


class _Content(msgspec.Struct):
    version: str
    slots: dict[str, _Slot]


class Bundle:
    """Read on first use. Of two processes that save it, the later one's values stay."""

    def __init__(self, *identity: object) -> None:
        self._name = f"{storage.digest(*identity)}.bundle"
        self._loaded_slots: dict[str, _Slot] | None = None
        self._has_changed = False
        self._lock = threading.Lock()

    def get(self, key: str, state: str, type: type[T]) -> T | None:
        """None unless the value was made from the same state."""
        slot = self._slots().get(key)
        if slot and slot.state == state:
            with suppress(*storage.FAILURES):
                return msgspec.msgpack.decode(slot.value, type=type)
        return None

    def put(self, key: str, state: str, value: object) -> None:
        with suppress(*storage.FAILURES, OverflowError):
            self._slots()[key] = _Slot(state, msgspec.msgpack.encode(value, enc_hook=_plain))
            self._has_changed = True

    def keep_only(self, keys: Collection[str]) -> None:
        slots = self._slots()
        for key in slots.keys() - keys:
            slots.pop(key, None)

    def save(self) -> None:
        if not self._has_changed:
            return
        self._has_changed = False
        slots = _within_limit(self._slots().copy())
        with suppress(*storage.FAILURES), storage.writing(self._name) as draft:
            draft.write_bytes(msgspec.msgpack.encode(_Content(storage.version(), slots)))

    def _slots(self) -> dict[str, _Slot]:
        with self._lock:
            if self._loaded_slots is None:
                self._loaded_slots = self._read()
            return self._loaded_slots

    def _read(self) -> dict[str, _Slot]:
        with suppress(*storage.FAILURES):
            content = msgspec.msgpack.decode(memoryview(storage.read(self._name)), type=_Content)
            if content.version == storage.version():
                return content.slots
        return {}


def _within_limit(slots: dict[str, _Slot]) -> dict[str, _Slot]:
    """Without the oldest, if they are too large."""
    excess = sum(len(slot.value) for slot in slots.values()) - _MOST_BYTES
    for key in list(slots):
        if excess <= 0:
            break
        excess -= len(slots.pop(key).value)
    return slots


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise ValueError(f"a {type(value).__name__} cannot be stored")
