"""Flags that several commands share. A decorator adds a group of them, and hands the command one object."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
    from parsers.core.tables.table import Table

Command = Callable[..., None]

# Headings in the help.
_READING = "Reading"
_ROWS = "Choosing rows"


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
    only_jobs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    """The flags that select and order rows, as they were typed."""

    sort: str | None
    desc: bool
    where: list[str] | None
    group_by: str | None
    having: list[str] | None
    columns: str | None
    top: int | None

    @property
    def filter(self) -> Query:
        from parsers.core.tables.query import Query

        return Query(parse_terms(" ".join(self.where or ())))

    def apply(self, table: Table) -> Table:
        from parsers.core.tables.grouping import grouped
        from parsers.core.tables.query import Query

        where = self.filter.where
        if by := _names_in(self.group_by):
            table = grouped(self.filter.apply(replace(table, sort=None)), by)
            where = parse_terms(" ".join(self.having or ()))
        elif self.having:
            raise GpulensError("--having needs --group-by. --where filters rows")
        return Query(where, self._sort(table.sort), _names_in(self.columns), self.top).apply(table)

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


def _names_in(text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


def _flag(heading: str, name: str, type: Any, help: str, **details: Any) -> inspect.Parameter:
    """A parameter that Typer reads as a flag. If it is not given, a switch is False and any other is None."""
    option = typer.Option(f"--{name.replace('_', '-')}", help=help, rich_help_panel=heading, **details)
    if type is bool:
        default = False
    else:
        default = None
        type = type | None
    annotation: Any = Annotated[type, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _option_flag(kind: str, option: Option[Any]) -> inspect.Parameter:
    return _flag(
        kind.capitalize(), option.name, str, option.help, metavar=option.metavar, show_default=option.default or False
    )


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
    flags = [
        _flag(
            _READING, "only_job", list[str], "Only this job, as overview.jobs names it. May be repeated.", metavar="JOB"
        ),
        _flag(_READING, "kind", str, f"Read every file as: {', '.join(kind_names())}.", metavar="KIND"),
        _flag(_READING, "jobs", int, "Processes to read with. By default, up to 4.", metavar="N", min=1),
        _flag(_READING, "no_cache", bool, "Neither use nor fill the cache."),
        _flag(_READING, "cluster", str, "Read on this Dask scheduler's workers.", metavar="ADDRESS"),
    ]
    for kind in kinds or kind_names():
        flags += [_option_flag(kind, option) for option in options_of(kind)]

    def build(
        only_job: list[str] | None,
        kind: str | None,
        jobs: int | None,
        no_cache: bool,
        cluster: str | None,
        **options: str,
    ) -> InputSettings:
        loading = LoadSettings(kind=kind, jobs=jobs, cache=not no_cache, cluster=cluster)
        return InputSettings(loading, checked_options(options), tuple(only_job or ()))

    return _group("settings", flags, build)


# Gives the command `selection: Selection`.
with_selection = _group(
    "selection",
    [
        _flag(_ROWS, "sort", str, "Sort by this column, upwards.", metavar="COLUMN"),
        _flag(_ROWS, "desc", bool, "Sort downwards."),
        _flag(_ROWS, "where", list[str], "Terms that must all hold: 'rank=3 dur_ms>1 name~gemm'.", metavar="TERMS"),
        _flag(_ROWS, "group_by", str, "A row for each group of the rows that pass --where.", metavar="A,B"),
        _flag(_ROWS, "having", list[str], "Terms that the groups must pass.", metavar="TERMS"),
        _flag(_ROWS, "columns", str, "Only these columns, in this order.", metavar="A,B"),
        _flag(_ROWS, "top", int, "Only the first N rows.", metavar="N", min=0),
    ],
    Selection,
)
