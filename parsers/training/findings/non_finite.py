"""`non_finite`: a NaN or an infinity."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.findings import Finding, Severity, SourceLine
from parsers.core.words import counted, listed
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.records import names

# Loss scaling overflows the gradient on purpose, but for no more than a few logged steps in a row.
_LASTING_POINTS = 5
_CLEAR_OF_ZERO = 0.05  # a smaller loss may have been rounded to 0
_FORMATS_THAT_HIDE_NAN = ("Hugging Face stdout", "trainer_state.json")


def non_finite(log: Log) -> Iterator[Finding]:
    """A NaN loss spoils everything after it, so then it is the only one told."""
    first_bad: dict[str, tuple[Curve, int]] = {}
    affected = [(curve, int(bad.argmax())) for curve in log.curves if (bad := ~np.isfinite(curve.value)).any()]
    for curve, index in sorted(affected, key=lambda pair: pair[0].line[pair[1]]):
        first_bad.setdefault(curve.metric, (curve, index))
    if loss := first_bad.pop(names.LOSS, None):
        others = f" So {'is' if len(first_bad) == 1 else 'are'} {listed(first_bad)}." if first_bad else ""
        advice = "Look at the gradient norm and the batches before it, and resume from an earlier checkpoint."
        yield _finding("error", log, *loss, f"{others} {advice}")
        return
    yield from _hidden_as_zero(log)
    for curve, index in first_bad.values():
        yield _other_metric(log, curve, index)
    for curve in log.curves_of(names.NAN_ITERATIONS)[:1]:
        if (counts := curve.value > 0).any():
            index = int(counts.argmax())
            message = (
                f"The loss was NaN in {curve.value[counts].sum():,.0f} of the steps, first by {curve.place(index)}; "
                "Megatron skipped them. Look at those batches, and try bf16 if this is fp16."
            )
            evidence = SourceLine(log.run, int(curve.line[index]))
            yield Finding("warning", log.run, "non_finite", names.LOSS, message, evidence)


def _hidden_as_zero(log: Log) -> Iterator[Finding]:
    """The Trainer leaves NaN losses out of its mean, so where all are NaN it logs 0."""
    for curve in log.curves_of(names.LOSS)[:1] if log.format in _FORMATS_THAT_HIDE_NAN else ():
        index = len(np.trim_zeros(curve.value, "b"))
        before = curve.value[max(0, index - _LASTING_POINTS) : index]
        if len(curve) - index >= _LASTING_POINTS and index and np.quantile(before, 0.25) > _CLEAR_OF_ZERO:
            message = (
                f"The loss falls from {before[-1]:.4g} to exactly 0 at {curve.place(index)} and stays there, which is "
                "how the Trainer logs NaN. Set logging_nan_inf_filter=False to be sure, and try bf16 if this is fp16."
            )
            evidence = SourceLine(log.run, int(curve.line[index]))
            yield Finding("warning", log.run, "non_finite", names.LOSS, message, evidence)


def _other_metric(log: Log, curve: Curve, index: int) -> Finding:
    lasting = len(curve) >= _LASTING_POINTS and not np.isfinite(curve.value[-_LASTING_POINTS:]).any()
    if names.is_loss(curve.metric) and not curve.metric.lower().startswith(("best", "top", "min")):
        return _finding("warning", log, curve, index, " Look for an empty or overlong batch, or an overflow.")
    if "grad" in curve.metric and lasting:
        return _finding("warning", log, curve, index, " No step can be taken like this: lower the learning rate.")
    reason = " With fp16 loss scaling, a few such steps are normal." if "grad" in curve.metric else ""
    return _finding("info", log, curve, index, reason)


def _finding(severity: Severity, log: Log, curve: Curve, index: int, rest: str) -> Finding:
    bad = ~np.isfinite(curve.value)
    course = "stays so" if bad[index:].all() else "is so again at the end" if bad[-1] else "is finite again later"
    worker = f" on worker {curve.worker}" if len(log.curves_of(curve.metric)) > 1 else ""
    message = (
        f"{curve.metric} is first {'NaN' if np.isnan(curve.value[index]) else 'infinite'} at {curve.place(index)}"
        f"{worker} and {course} ({int(bad.sum()):,} of {counted(len(curve), 'value')}).{rest}"
    )
    return Finding(severity, log.run, "non_finite", curve.metric, message, SourceLine(log.run, int(curve.line[index])))
