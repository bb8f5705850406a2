"""Pieces that the rules' findings share."""

from parsers.core.model.findings import Finding, Severity, SourceLine
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log

_ROUNDS_TO_A_SECOND = 0.9995  # three digits would show it as 1e+03 ms


def at_point(severity: Severity, rule: str, log: Log, curve: Curve, index: int, message: str, what: str) -> Finding:
    """A finding whose subject is the point's step, and whose evidence is its line. Its title is `what` at that step."""
    return Finding(
        severity,
        log.run,
        rule,
        subject=curve.subject(index),
        message=message,
        evidence=line_of(log, curve, index),
        title=f"{what} at {curve.place(index)}",
        likeness=log.run,
    )


def line_of(log: Log, curve: Curve, index: int) -> SourceLine:
    return log.source_of(int(curve.line[index]))


def time_span(seconds: float) -> str:
    """`250 ms`, `41.5 s`, `12.0 min`, `3.2 h`."""
    if seconds < _ROUNDS_TO_A_SECOND:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 1:
        return "1 s"
    if seconds < 2 * 60:
        return f"{seconds:.3g} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h"
