"""Findings, and the places that Enter leads to."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, NamedTuple

from parsers.core.model.terms import Term, equalities

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Rows:
    """The rows of a view that pass `where`, with the cursor on the first that also passes `cursor`."""

    view: str  # in full, such as "kernels.calls"
    where: tuple[Term, ...] = ()
    cursor: tuple[Term, ...] = ()


class SourceLine(NamedTuple):
    """The text around one line of an input."""

    file: str
    line: int


Target = Rows | SourceLine


def rows_of(view: str, cursor: Mapping[str, object] | None = None, **where: object) -> Rows:
    """`rows_of("kernels.ranks", {"rank": 5}, run=run)`: that run's ranks, with the cursor on rank 5."""
    return Rows(view, equalities(where), equalities(cursor or {}))


class FindingKey(NamedTuple):
    """Tells one finding from all others."""

    run: str
    rule: str
    subject: str
    evidence: Target


@dataclass(frozen=True)
class Finding:
    """Something wrong, or worth knowing.

    The message gives the evidence in numbers first, so that it survives a narrow screen, then what to try.
    """

    severity: Severity
    run: str
    rule: str  # such as `loss_spike`; scripts rely on it
    subject: str  # the rank, layer, step, shape or file that it is about
    message: str
    evidence: Target
    _: KW_ONLY
    title: str  # what is wrong, in half a line
    rank: int | None = None
    host: str | None = None
    caused_by: FindingKey | None = None  # the finding that explains it, and under which it is folded
    likeness: str | None = None  # findings of one rule and severity that have the same one are folded into a line
    gain_ms: float = 0  # what mending it could save, where a kind ranks its findings by that

    @property
    def key(self) -> FindingKey:
        return FindingKey(self.run, self.rule, self.subject, self.evidence)

    def explained_by(self, cause: "Finding") -> "Finding":
        return replace(self, caused_by=cause.key)
