"""`non_finite` for a loss of exactly 0. The Trainer leaves NaN losses out of its mean, and logs 0 if all are."""

from collections.abc import Iterator

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding
from parsers.core.words import counted, listed
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.findings.wording import line_of
from parsers.training.records import names

_LASTING_POINTS = 5  # fewer zeros may be batches with nothing to learn from
_CLEAR_OF_ZERO = 0.05  # a smaller loss may have been rounded to 0
_GRADIENT_NORM = "grad_norm"
_ALSO_ZERO = {_GRADIENT_NORM: "gradient norm", "learning_rate": "learning rate"}


def zero_loss(log: Log) -> Iterator[Finding]:
    """Finds a loss that is 0 for good, from the start or after a drop."""
    loss = log.loss_curve
    if not loss or not log.traits.logs_nan_as_zero:
        return
    first_zero = len(np.trim_zeros(loss.value, "b"))
    if len(loss) - first_zero < _LASTING_POINTS:
        return
    norms = _gradient_norms(log, from_line=loss.line[first_zero])
    has_gradients = bool(np.any(np.isfinite(norms) & (norms > 0)))
    # A policy's loss, such as GRPO's, is 0 by construction, while its gradient is not.
    if log.has_rewards and (has_gradients or not len(norms)):
        return
    if first_zero == 0 and not has_gradients:
        yield _finding(log, loss, 0, _zero_throughout(log, loss))
    elif first_zero > 0 and _was_clear_of_zero(loss.value[:first_zero]):
        yield _finding(log, loss, first_zero, _drop(loss, first_zero))


def _gradient_norms(log: Log, from_line: int) -> Array:
    norms = [curve.value[curve.line >= from_line] for curve in log.curves_of(_GRADIENT_NORM)]
    return norms[0] if norms else np.zeros(0)


def _was_clear_of_zero(losses: Array) -> bool:
    lower_quartile = np.quantile(losses[-_LASTING_POINTS:], 0.25)
    return bool(lower_quartile > _CLEAR_OF_ZERO)


def _zero_throughout(log: Log, loss: Curve) -> str:
    also_zero = [
        _ALSO_ZERO[curve.metric] for curve in log.curves if curve.metric in _ALSO_ZERO and not curve.value.any()
    ]
    what = f"The {listed(['loss', *also_zero])} are" if also_zero else "The loss is"
    if log.has_rewards:
        advice = "Check that the rewards differ within a group."
    else:
        advice = (
            "The Trainer logs NaN like this. Check that some labels are left after masking and truncation, "
            "and try bf16 if this is fp16."
        )
    return f"{what} exactly 0 throughout ({counted(len(loss), 'value')}), so nothing is learnt. {advice}"


def _drop(loss: Curve, first_zero: int) -> str:
    return (
        f"The loss falls from {loss.value[first_zero - 1]:.4g} to exactly 0 at {loss.place(first_zero)} and stays "
        "there, which is how the Trainer logs NaN. Set logging_nan_inf_filter=False to be sure, and try bf16 if this "
        "is fp16."
    )


def _finding(log: Log, loss: Curve, first_zero: int, message: str) -> Finding:
    title = f"The loss is exactly 0 from {loss.place(first_zero)} on"
    return Finding("warning", log.run, "non_finite", names.LOSS, message, line_of(log, loss, first_zero), title=title)
