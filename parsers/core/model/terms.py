"""The filter language: `rank=3 dur_ms>1 name~allreduce`. Terms are data; nothing is evaluated."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from parsers.core.errors import GpulensError

_OPERATOR = re.compile(r"!=|!~|<=|>=|==|[=<>~]")
_COMPARISON = re.compile(rf"(?P<column>[A-Za-z_]\w*)\s*(?P<operator>{_OPERATOR.pattern})(?P<value>.*)", re.DOTALL)


@dataclass(frozen=True)
class Term:
    """One condition. Without a column, a word to find in any text column. The empty value means unknown."""

    column: str | None
    operator: str
    value: str

    def __str__(self) -> str:
        if self.column is None:
            return shlex.quote(self.value)
        ambiguous = self.operator == "=" and self.value.startswith("=")
        operator = "==" if ambiguous else self.operator
        value = shlex.quote(self.value) if self.value else ""
        return f"{self.column}{operator}{value}"


def parse_terms(text: str) -> tuple[Term, ...]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = lexer.escape = ""  # `#` and `\` are text like any other
    try:
        words = list(lexer)
    except ValueError:
        raise GpulensError(f"the filter has a quote that is not closed: {text}") from None
    return tuple(_term(word) for word in _rejoined(words) if word)


def _rejoined(words: list[str]) -> list[str]:
    """Makes one word of a comparison that was typed with spaces, as in `rank = 3`."""
    joined: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if joined and joined[-1].isidentifier() and _OPERATOR.match(word):
            joined[-1] += word
            if _OPERATOR.fullmatch(word):
                joined[-1] += next(remaining, "")
        else:
            joined.append(word)
    return joined


def _term(word: str) -> Term:
    if match := _COMPARISON.fullmatch(word):
        return Term(match["column"], match["operator"].replace("==", "="), match["value"])
    return Term(None, "~", word)


def format_terms(terms: Iterable[Term]) -> str:
    return " ".join(map(str, terms))


def equalities(values: Mapping[str, object]) -> tuple[Term, ...]:
    """Terms that hold for exactly these values; None stands for an empty cell."""
    return tuple(Term(column, "=", "" if value is None else str(value)) for column, value in values.items())
