"""Flags that several commands share. A decorator adds a group of them, and hands the command one object."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsers.core.errors import GpulensError
from parsers.core.loading.settings import LoadSettings
from parsers.core.model.registry import all_views, checked_options, kind_names, options_of
from parsers.core.model.terms import parse_terms

if TYPE_CHECKING:
    from parsers.core.model.views import Sort
    from parsers.core.tables.query import Query

Command = Callable[..., None]


def complete_view(incomplete: str) -> list[tuple[str, str]]:
    return [(name, view.help) for name, view in all_views().items() if name.startswith(incomplete)]


ViewName = Annotated[
    str,
    typer.Argument(metavar="VIEW", help="Such as kernels.ranks: see `gpulens views`.", autocompletion=complete_view),
]
Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="[PATH]...", help="Files, folders, or - for stdin. By default, this folder."),
]


Ascii = Annotated[bool, typer.Option("--ascii", help="Draw with ASCII only, as in a locale without UTF-8.")]


@dataclass(frozen=True)
class Reading:
    """How to read, and the options that differ from their defaults."""

    settings: LoadSettings = field(default_factory=LoadSettings)
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Selection:
    """A query that does not yet know the view's own sort."""

    sort: str | None
    desc: bool
    where: list[str] | None
    columns: str | None
    top: int | None

    def query(self, default: Sort | None) -> Query:
        from parsers.core.model.views import Sort
        from parsers.core.tables.query import Query

        column = self.sort or (default.column if default and self.desc else None)
        if self.desc and not column:
            raise GpulensError("this view is in the log's order, so --desc needs --sort")
        columns = tuple(filter(None, map(str.strip, (self.columns or "").split(","))))
        sort = Sort(column, self.desc) if column else None
        return Query(parse_terms(" ".join(self.where or ())), sort, columns, self.top)


def _flag(name: str, type: Any, help: str, **details: Any) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=help, **details)
    default = False if type is bool else None
    allowed = type if type is bool else type | None
    annotation: Any = Annotated[allowed, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _group(name: str, flags: list[inspect.Parameter], build: Callable[..., object]) -> Callable[[Command], Command]:
    """Replaces the command's parameter `name` by the flags, and builds its value from theirs."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            value = build(**{flag.name: arguments.pop(flag.name) for flag in flags})
            command(**arguments, **{name: value})

        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [parameter for parameter in own if parameter.name != name] + flags
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def with_reading(*kinds: str) -> Callable[[Command], Command]:
    """Gives the command `reading: Reading`, with the options of these kinds, or of all."""
    flags = [
        _flag(
            option.name,
            str,
            f"{kind.capitalize()}: {option.help[0].lower()}{option.help[1:]}",
            metavar=option.metavar,
            show_default=option.default or False,
        )
        for kind in kinds or kind_names()
        for option in options_of(kind)
    ]
    flags += [
        _flag("kind", str, f"Read every file as: {', '.join(kind_names())}.", metavar="KIND"),
        _flag("jobs", int, "Processes to read with. By default, up to 4.", metavar="N", min=1),
        _flag("no_cache", bool, "Neither use nor fill the cache."),
        _flag("cluster", str, "Read on this Dask scheduler's workers.", metavar="ADDRESS"),
    ]

    def build(kind: str | None, jobs: int | None, no_cache: bool, cluster: str | None, **options: str) -> Reading:
        return Reading(LoadSettings(kind, jobs, not no_cache, cluster), checked_options(options))

    return _group("reading", flags, build)


with_selection = _group(
    "selection",
    [
        _flag("sort", str, "Sort by this column, upwards.", metavar="COLUMN"),
        _flag("desc", bool, "Sort downwards."),
        _flag("where", list[str], "Terms that must all hold: 'rank=3 dur_ms>1 name~gemm'.", metavar="TERMS"),
        _flag("columns", str, "Only these columns, in this order.", metavar="A,B"),
        _flag("top", int, "Only the first N rows.", metavar="N", min=0),
    ],
    Selection,
)
