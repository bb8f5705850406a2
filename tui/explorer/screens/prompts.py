"""The prompts for a filter and for a path to open."""

import glob
from collections.abc import Callable
from dataclasses import replace
from os.path import expanduser
from pathlib import Path

from parsers.core.model.columns import Column
from parsers.core.model.terms import Term, format_terms, parse_terms
from parsers.core.tables.filtering import passing
from parsers.core.tables.table import Table
from tui.explorer.screens.dialogs import Prompt
from tui.explorer.state.explorer import ExplorerState

FILTER_HELP = "rank=3 dur_ms>1 name~gemm word · all must hold · = != < <= > >= ~ !~"


def filter_prompt(
    state: ExplorerState, cursor: Column | None, apply: Callable[[tuple[Term, ...]], None], history: list[str]
) -> Prompt:
    """Starts with the current filter, and completes the names of columns."""

    def accept(text: str) -> None:
        terms = parse_terms(text)
        if state.rows.sheet is not None:
            _check_terms(terms, state.rows.sheet.whole)
        apply(terms)

    def complete(text: str) -> list[str]:
        if state.rows.sheet is None:
            return []
        earlier, space, word = text.rpartition(" ")
        names = [column.name for column in state.rows.sheet.whole.columns]
        return [earlier + space + name for name in names if name.startswith(word)]

    current = format_terms(state.navigation.here.query.where)
    value = f"{current} " if current else ""
    title = f"Filter · this column is {cursor.name}" if cursor else "Filter"
    return Prompt(title, value, FILTER_HELP, accept, complete, history)


def _check_terms(terms: tuple[Term, ...], table: Table) -> None:
    """Raises GpulensError for a term that does not fit the table. Trying one row is enough."""
    passing(replace(table, frame=table.frame.iloc[:1]), terms)


def path_prompt(open_path: Callable[[str], None], history: list[str]) -> Prompt:
    def accept(text: str) -> None:
        open_path(expanduser(text) or ".")  # noqa: PTH111 (Path raises for an unknown user)

    return Prompt("Open", "", "A file, folder or archive.", accept, _paths_starting_with, history)


def _paths_starting_with(text: str) -> list[str]:
    paths = sorted(glob.glob(glob.escape(expanduser(text)) + "*"))  # noqa: PTH111, PTH207 (Path drops a final /)
    return [f"{path}/" if Path(path).is_dir() else path for path in paths]
