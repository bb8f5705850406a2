"""Applying filter terms to a table."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.columns import Column
from parsers.core.model.figures import Array
from parsers.core.model.terms import Term
from parsers.core.tables.sorting import natural_ranks
from parsers.core.tables.table import Table

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TRUTH = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
_INT64_DIGITS = 18


def passing(table: Table, terms: Iterable[Term]) -> Array:
    """For each row, whether all terms hold."""
    mask = np.ones(len(table), bool)
    for term in terms:
        if term.column is None:
            mask &= _holds_in_any_text(table, term)
        else:
            mask &= _holds(table, table.column(term.column), term)
    return mask


def nearest_passing(table: Table, terms: Iterable[Term], near: int) -> int | None:
    """The position of the closest row for which the terms hold. Terms on columns that the table lacks are ignored."""
    names = {column.name for column in table.columns}
    usable = [term for term in terms if term.column is None or term.column in names]
    matches = np.flatnonzero(passing(table, usable))
    return int(matches[np.argmin(np.abs(matches - near))]) if len(matches) else None


def _holds_in_any_text(table: Table, term: Term) -> Array:
    found = np.zeros(len(table), bool)
    for column in table.columns:
        # With one run, its name is on no row of the screen, yet would match them all.
        is_lone_run = column.name == "run" and not table.several_runs
        if column.type.storage == "text" and not is_lone_run:
            found |= _holds(table, column, term)
    return found


def _holds(table: Table, column: Column, term: Term) -> Array:
    if term.operator.startswith("!"):
        return ~_holds(table, column, Term(term.column, term.operator[1:], term.value))
    values = table.frame[column.name]
    if term.operator == "~" or column.type.storage == "text":
        return _text_holds(values, column, term)
    if not term.value or term.value.lower() == "nan":
        if term.operator != "=":
            raise GpulensError(f"{term}: a number must follow {term.operator}")
        return values.isna().to_numpy()
    result: Array = _COMPARISONS[term.operator](values, _number(column, term)).to_numpy(bool, na_value=False)
    return result


def _number(column: Column, term: Term) -> float:
    text = term.value.lower()
    if column.type.storage == "boolean":
        if text not in _TRUTH:
            raise GpulensError(f"{term}: {column.name} is true or false")
        return _TRUTH[text]
    try:
        if column.type.look == "share" and text.endswith("%"):
            return float(text[:-1]) / 100
        if text.isdecimal() and len(text) <= _INT64_DIGITS:
            return int(text)  # a float would round a large one
        return float(text)
    except ValueError:
        raise GpulensError(f"{term}: {column.name} holds numbers, and {term.value!r} is not one") from None


def _text_holds(values: "pd.Series[Any]", column: Column, term: Term) -> Array:
    """For each row, whether the term holds for its text. Each distinct text is tested once."""
    codes, distinct = pd.factorize(values)
    # The code of an empty cell is -1, which picks the empty text added here.
    texts = pd.concat([pd.Series(distinct).astype("str"), pd.Series([""], dtype="str")], ignore_index=True)
    if term.operator == "~":
        holds = texts.str.contains(term.value, case=False, regex=False).to_numpy(bool)
    elif term.operator == "=":
        holds = (texts == term.value).to_numpy(bool)
        if not holds.any():  # an exact match wins; without one, case does not matter
            holds = (texts.str.lower() == term.value.lower()).to_numpy(bool)
    else:
        ranks = natural_ranks(pd.concat([texts, pd.Series([term.value], dtype="str")]), column.order)
        holds = _COMPARISONS[term.operator](ranks[:-1], ranks[-1]) & (texts != "").to_numpy(bool)
    result: Array = holds[codes]
    return result
