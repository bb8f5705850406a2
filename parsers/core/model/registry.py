"""Finds the kinds under `parsers/`, so that adding a kind, a view or an option touches no list.

A kind's package has `TAB` in `__init__.py`, `KIND` in `kind.py` and, if it has any, `OPTIONS` in `options.py`.
Each is imported only when asked for: tabs and options are light, and `kind.py` needs pandas.
"""

import difflib
import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from parsers.core.errors import GpulensError
from parsers.core.model.options import Option
from parsers.core.model.tabs import HomeTab, Tab
from parsers.core.model.views import Kind, View

_LEAST_SIMILARITY = 0.5  # of a mistyped view's name to the one that is suggested


@cache
def all_tabs() -> tuple[Tab, ...]:
    """In the order of their digits."""
    names = [entry.name for entry in pkgutil.iter_modules(import_module("parsers").__path__)]
    packages = [import_module(f"parsers.{name}") for name in names]
    tabs = [package.TAB for package in packages if hasattr(package, "TAB")]
    return tuple(sorted(tabs, key=lambda tab: tab.digit))


def tab_named(kind: str) -> Tab:
    return next(tab for tab in all_tabs() if tab.kind == kind)


def home_tab() -> HomeTab:
    return next(tab for tab in all_tabs() if isinstance(tab, HomeTab))


def kind_names() -> tuple[str, ...]:
    """The kinds of log: every tab but the home tab."""
    return tuple(tab.kind for tab in all_tabs() if tab is not home_tab())


def kind_named(name: str) -> Kind:
    kind: Kind = import_module(f"parsers.{name}.kind").KIND
    return kind


def all_views() -> dict[str, View]:
    return {f"{tab.kind}.{view.name}": view for tab in all_tabs() for view in kind_named(tab.kind).views}


def kind_of_view(name: str) -> str:
    """The kind in a view's name. The rest of the name is not checked, since that would import pandas."""
    kind = name.partition(".")[0]
    if not any(tab.kind == kind for tab in all_tabs()):
        raise _no_such_view(name)
    return kind


def view_named(name: str) -> tuple[Kind, View]:
    """Finds a view such as `kernels.ranks`. A kind's name alone is its default view."""
    kind = kind_named(kind_of_view(name))
    if name == kind.name:
        name = f"{kind.name}.{kind.bare_name_means or kind.views[0].name}"
    for view in kind.views:
        if name == f"{kind.name}.{view.name}":
            return kind, view
    raise _no_such_view(name)


def _no_such_view(name: str) -> GpulensError:
    similar = difflib.get_close_matches(name, all_views(), n=1, cutoff=_LEAST_SIMILARITY)
    hint = f" Did you mean {similar[0]}?" if similar else ""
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
        if value is None:
            continue
        text = _as_typed(value)
        known[name].value(text)  # raises for a wrong value
        if text != known[name].default:
            chosen[name] = text
    return chosen


def _as_typed(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)
