"""Finds the readers in each kind's `readers/`, so that adding a format touches no list."""

import inspect
import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from parsers.core.model.registry import kind_names
from parsers.core.readers.base import Reader


@cache
def all_readers() -> tuple[type[Reader], ...]:
    """In the order of the tabs, and within a kind by the names of the modules."""
    readers = [reader for kind in kind_names() for reader in _readers_of(kind)]
    return tuple(dict.fromkeys(readers))


def _readers_of(kind: str) -> Iterator[type[Reader]]:
    """A format that is a package names its readers in its `__init__.py`."""
    package = import_module(f"parsers.{kind}.readers")
    for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for _, member in inspect.getmembers(import_module(entry.name), inspect.isclass):
            if issubclass(member, Reader) and hasattr(member, "format"):
                yield member
