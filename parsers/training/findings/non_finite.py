"""`non_finite`: a NaN or an infinity."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.findings import Finding, Severity
from parsers.core.words import counted, listed
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.findings.wording import line_of
from parsers.training.findings.zero_loss import zero_loss
from parsers.training.records import names

# Loss scaling overflows the gradient on purpose, but for no more than a few logged steps in a row.
_LASTING_POINTS = 5
_BEST_SO_FAR = ("best", "top", "min")  # such a loss is infinite until there is a first one


def non_finite(log: Log) -> Iterator[Finding]:
    """A finding for each metric that is NaN or infinite. A NaN loss spoils all the others, so it has the only one."""
    affected = _first_affected_curves(log)
    if name := _spoilt_training_loss(log, affected):
        loss = affected.pop(name)
        yield _training_loss(log, loss, others=list(affected))
        return
    yield from zero_loss(log)
    for curve in affected.values():
        yield _other_metric(log, curve)
    yield from _skipped_by_megatron(log)


def _first_affected_curves(log: Log) -> dict[str, Curve]:
    """For each metric that is ever non-finite, the curve of the worker that logs it first; in the log's order."""
    if np.isfinite(log.points["value"]).all():
        return {}
    affected = [curve for curve in log.curves if not np.isfinite(curve.value).all()]
    affected.sort(key=lambda curve: curve.line[_first_non_finite(curve)])
    first: dict[str, Curve] = {}
    for curve in affected:
        first.setdefault(curve.metric, curve)
    return first


def _spoilt_training_loss(log: Log, affected: dict[str, Curve]) -> str | None:
    """The training loss, if it is affected. Where a log has only parts of it, the first part that stays so."""
    if log.loss_curve:
        return names.LOSS if names.LOSS in affected else None
    for name, curve in affected.items():
        is_part = names.is_loss(name) and not names.is_evaluation(name) and not name.lower().startswith(_BEST_SO_FAR)
        if is_part and _stays_non_finite(curve) and np.isfinite(curve.value).any():
            return name
    return None


def _stays_non_finite(curve: Curve) -> bool:
    return len(curve) >= _LASTING_POINTS and not np.isfinite(curve.value[-_LASTING_POINTS:]).any()


def _first_non_finite(curve: Curve) -> int:
    return int(np.isfinite(curve.value).argmin())


def _training_loss(log: Log, loss: Curve, others: list[str]) -> Finding:
    advice = "Look at the gradient norm and the batches before it, and resume from an earlier checkpoint."
    if others:
        verb = "is" if len(others) == 1 else "are"
        advice = f"So {verb} {listed(others)}. {advice}"
    return _finding("error", log, loss, advice)


def _other_metric(log: Log, curve: Curve) -> Finding:
    if names.is_loss(curve.metric) and not curve.metric.lower().startswith(_BEST_SO_FAR):
        return _finding("warning", log, curve, "Look for an empty or overlong batch, or an overflow.")
    if "grad" not in curve.metric:
        return _finding("info", log, curve)
    if _stays_non_finite(curve):
        return _finding("warning", log, curve, "No step can be taken like this: lower the learning rate.")
    return _finding("info", log, curve, "With fp16 loss scaling, a few such steps are normal.")


def _finding(severity: Severity, log: Log, curve: Curve, advice: str = "") -> Finding:
    first = _first_non_finite(curve)
    is_bad = ~np.isfinite(curve.value)
    what = "NaN" if np.isnan(curve.value[first]) else "infinite"
    worker = f" on worker {curve.worker}" if len(log.curves_of(curve.metric)) > 1 else ""
    if is_bad[first:].all():
        course = "stays so"
    elif is_bad[-1]:
        course = "is so again at the end"
    else:
        course = "is finite again later"
    how_many = f"{int(is_bad.sum()):,} of {counted(len(curve), 'value')}"
    message = f"{curve.metric} is first {what} at {curve.place(first)}{worker} and {course} ({how_many})."
    if advice:
        message += f" {advice}"
    title = f"{curve.metric} is {what} at {curve.place(first)}"
    return Finding(severity, log.run, "non_finite", curve.metric, message, line_of(log, curve, first), title=title)


def _skipped_by_megatron(log: Log) -> Iterator[Finding]:
    """Finds NaN steps that show only in Megatron's count of them."""
    counters = log.curves_of(names.NAN_ITERATIONS)
    if not counters:
        return
    counter = counters[0]
    with_nans = np.flatnonzero(counter.value > 0)
    if len(with_nans):
        first = int(with_nans[0])
        message = (
            f"The loss was NaN in {counter.value[with_nans].sum():,.0f} of the steps, first by {counter.place(first)}; "
            "Megatron skipped them. Look at those batches, and try bf16 if this is fp16."
        )
        title = "Steps with a NaN loss were skipped"
        yield Finding("warning", log.run, "non_finite", names.LOSS, message, line_of(log, counter, first), title=title)
