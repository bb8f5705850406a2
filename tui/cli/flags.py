"""Flags that several commands share. A decorator adds a group of them, and hands the command one object."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsers.core.errors import GpulensError
from parsers.core.loading.settings import LoadSettings
from parsers.core.model.options import Option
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
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")]
FormatName = Annotated[
    str | None, typer.Option("--as", metavar="FORMAT", help="csv, json, md or parquet. By default, FILE's extension.")
]
Ascii = Annotated[bool, typer.Option("--ascii", help="Draw with ASCII only, as in a locale without UTF-8.")]


@dataclass(frozen=True)
class InputSettings:
    """How to read, and the options that differ from their defaults."""

    loading: LoadSettings = field(default_factory=LoadSettings)
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Selection:
    """The flags that select and order rows, as they were typed."""

    sort: str | None
    desc: bool
    where: list[str] | None
    columns: str | None
    top: int | None

    def query(self, default_sort: Sort | None) -> Query:
        from parsers.core.tables.query import Query

        sort = self._sort(default_sort)
        where = parse_terms(" ".join(self.where or ()))
        names = [name.strip() for name in (self.columns or "").split(",")]
        return Query(where, sort, columns=tuple(filter(None, names)), top=self.top)

    def _sort(self, default: Sort | None) -> Sort | None:
        """None keeps the view's own order. `--desc` alone sorts down by the view's own column."""
        from parsers.core.model.views import Sort

        if self.sort:
            return Sort(self.sort, self.desc)
        if not self.desc:
            return None
        if default is None:
            raise GpulensError("this view is in the log's order, so --desc needs --sort")
        return Sort(default.column, descending=True)


def _flag(name: str, type: Any, help: str, **details: Any) -> inspect.Parameter:
    """A parameter that Typer reads as a flag. If it is not given, a switch is False and any other is None."""
    option = typer.Option(f"--{name.replace('_', '-')}", help=help, **details)
    if type is bool:
        default = False
    else:
        default = None
        type = type | None
    annotation: Any = Annotated[type, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _option_flag(kind: str, option: Option[Any]) -> inspect.Parameter:
    help = f"{kind.capitalize()}: {option.help[0].lower()}{option.help[1:]}"
    return _flag(option.name, str, help, metavar=option.metavar, show_default=option.default or False)


def _group(name: str, flags: list[inspect.Parameter], build: Callable[..., object]) -> Callable[[Command], Command]:
    """Replaces the command's parameter `name` by the flags, and builds its value from theirs."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            value = build(**{flag.name: arguments.pop(flag.name) for flag in flags})
            command(**arguments, **{name: value})

        # Typer reads the flags from the signature.
        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [parameter for parameter in own if parameter.name != name] + flags
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def with_input_settings(*kinds: str) -> Callable[[Command], Command]:
    """Gives the command `settings: InputSettings`, with the options of these kinds, or of all."""
    flags = []
    for kind in kinds or kind_names():
        flags += [_option_flag(kind, option) for option in options_of(kind)]
    flags += [
        _flag("kind", str, f"Read every file as: {', '.join(kind_names())}.", metavar="KIND"),
        _flag("jobs", int, "Processes to read with. By default, up to 4.", metavar="N", min=1),
        _flag("no_cache", bool, "Neither use nor fill the cache."),
        _flag("cluster", str, "Read on this Dask scheduler's workers.", metavar="ADDRESS"),
    ]

    def build(kind: str | None, jobs: int | None, no_cache: bool, cluster: str | None, **options: str) -> InputSettings:
        loading = LoadSettings(kind=kind, jobs=jobs, cache=not no_cache, cluster=cluster)
        return InputSettings(loading, checked_options(options))

    return _group("settings", flags, build)


# Gives the command `selection: Selection`.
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
