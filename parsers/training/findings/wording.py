"""Pieces that the rules' findings share."""

from parsers.core.model.findings import Finding, Severity, SourceLine
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log


def at_point(severity: Severity, rule: str, log: Log, curve: Curve, index: int, message: str) -> Finding:
    """A finding whose subject is the point's step, and whose evidence is its line."""
    return Finding(severity, log.run, rule, curve.subject(index), message, SourceLine(log.run, int(curve.line[index])))


def time_span(seconds: float) -> str:
    """`250 ms`, `41.5 s`, `12.0 min`, `3.2 h`."""
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else "1 s"
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
