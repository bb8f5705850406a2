"""Finds the rooms under `parsers/`, so that adding a format or a view touches no list.

A room has `kind.py` with `KIND`, `options.py` with `OPTIONS`, and a module for each format in `readers/`.
Each part is imported only when asked for: options are light, readers need Arrow, kinds need pandas.
"""

from __future__ import annotations

import difflib
import inspect
import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from parsers.core.errors import GpulensError

if TYPE_CHECKING:
    from parsers.core.model.options import Option
    from parsers.core.model.views import Kind, View
    from parsers.core.reading.reader import Reader

# A tab's digit is its place here.
TABS = ("overview", "scales", "tensors", "training", "kernels", "throughput")


def kind_names() -> tuple[str, ...]:
    """The kinds of log, without the overview."""
    return TABS[1:]


def kind_named(name: str) -> Kind:
    kind: Kind = import_module(f"parsers.{name}.kind").KIND
    return kind


def all_views() -> dict[str, View]:
    return {f"{name}.{view.name}": view for name in TABS for view in kind_named(name).views}


def kind_of_view(name: str) -> str:
    """Checks only what can be checked without importing pandas."""
    kind = name.partition(".")[0]
    if kind not in TABS:
        raise _no_such_view(name)
    return kind


def view_named(name: str) -> tuple[Kind, View]:
    """`kernels.ranks`; a kind's name alone is its default view."""
    kind = kind_named(kind_of_view(name))
    for view in kind.views:
        if name in (kind.name, f"{kind.name}.{view.name}"):
            return kind, view
    raise _no_such_view(name)


def _no_such_view(name: str) -> GpulensError:
    close = difflib.get_close_matches(name, all_views(), 1, 0.5)
    hint = f" Did you mean {close[0]}?" if close else ""
    return GpulensError(f"there is no view {name!r}.{hint} `gpulens views` lists them all")


def options_of(kind: str) -> tuple[Option[Any], ...]:
    module = f"parsers.{kind}.options"
    return import_module(module).OPTIONS if find_spec(module) else ()


def all_options() -> dict[str, Option[Any]]:
    return {option.name: option for kind in kind_names() for option in options_of(kind)}


def checked_options(values: Mapping[str, object]) -> dict[str, str]:
    """The options that differ from their defaults, as text that is known to parse."""
    known = all_options()
    chosen = {}
    for name, value in values.items():
        if name not in known:
            raise GpulensError(f"there is no option {name!r}. The options are {', '.join(known)}")
        if value is not None:
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            known[name].value(text)
            if text != known[name].default:
                chosen[name] = text
    return chosen


@cache
def all_readers() -> tuple[type[Reader], ...]:
    from parsers.core.reading.reader import Reader

    found: list[type[Reader]] = []
    for kind in kind_names():
        package = import_module(f"parsers.{kind}.readers")
        for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            for _, member in inspect.getmembers(import_module(entry.name), inspect.isclass):
                if issubclass(member, Reader) and hasattr(member, "format") and member not in found:
                    found.append(member)
    return tuple(found)
