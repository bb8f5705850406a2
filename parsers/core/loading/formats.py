"""Finds the readers in each kind's `readers/`, so that adding a format touches no list."""

import inspect
import pkgutil
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from parsers.core.model.registry import all_tabs, kind_names
from parsers.core.readers.base import FileReader, Reader


def all_readers() -> tuple[type[Reader], ...]:
    """In the order of the tabs, and within a kind by the names of the modules."""
    return readers_for(None, Reader)


@cache
def readers_for(kind: str | None, sort: type[Reader]) -> tuple[Any, ...]:
    """Those of one sort, and of one kind or all. Each file asks, and a folder may have 100,000."""
    kinds = [kind] if kind else kind_names()
    readers = (reader for own in kinds for reader in _readers_of(own) if issubclass(reader, sort))
    return tuple(dict.fromkeys(readers))


def with_companions(paths: Sequence[str]) -> list[str]:
    """The paths, and the files that their formats read with them."""
    files = [Path(path) for path in paths if Path(path).is_file()]
    if not files:  # importing the readers would hold up the workers' start
        return list(paths)
    # Not those of all kinds, which a file that is cached would import for nothing.
    readers = [reader for tab in all_tabs() if tab.has_companions for reader in readers_for(tab.kind, FileReader)]
    companions = [other for file in files for reader in readers for other in reader.read_with(file)]
    return [*paths, *(str(other) for other in companions if other.is_file())]


def _readers_of(kind: str) -> Iterator[type[Reader]]:
    """A format that is a package names its readers in its `__init__.py`."""
    package = import_module(f"parsers.{kind}.readers")
    for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for _, member in inspect.getmembers(import_module(entry.name), inspect.isclass):
            if issubclass(member, Reader) and hasattr(member, "format") and member.kind() == kind:
                yield member
