"""`skipped_steps`: the optimiser takes no step, since every gradient overflows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parsers.core.model.figures import Array
from parsers.core.model.findings import Finding
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.logs import Log
from parsers.training.findings.wording import line_of
from parsers.training.records import names

# Loss scaling skips steps on purpose, halving the scale each time. From its start at 2³², it reaches 1 within 34.
_LONGER_THAN_ANY_SEARCH = 40
_LOWEST_SCALE = 1
_LEAST_AT_LOWEST_SCALE = 5  # steps; fewer may be a few bad batches
_LEAST_AFTER_TRAINING = 10  # steps; a scale that has worked needs no more than a few halvings


class _Stretch(NamedTuple):
    """Consecutive steps that were all skipped."""

    first_point: int  # of the counter's curve
    last_point: int
    first_step: int
    last_step: int
    follows_training: bool
    goes_on: bool  # a step is taken after it, in the same attempt

    @property
    def steps(self) -> int:
        return self.last_step - self.first_step + 1


def skipped_steps(log: Log) -> Iterator[Finding]:
    counter = max(log.curves_of(names.SKIPPED_ITERATIONS), key=len, default=None)
    if not counter or counter.axis != "step":
        return
    if not counter.value.any():
        return
    for stretch in _stretches(counter):
        scales = _loss_scales(log, counter, stretch)
        if _is_stuck(stretch, scales):
            title = f"The optimiser has stopped stepping at step {stretch.first_step}"
            if stretch.goes_on:
                title = f"The optimiser took no step from {stretch.first_step} to {stretch.last_step}"
            evidence = line_of(log, counter, stretch.first_point)
            subject = str(stretch.first_step)
            yield Finding(
                "warning", log.run, "skipped_steps", subject, _message(stretch, scales), evidence, title=title
            )


def _stretches(counter: Curve) -> Iterator[_Stretch]:
    """Each point counts the steps that were skipped since the one before."""
    points = np.flatnonzero(counter.advance != 0)  # some forks print each line twice
    begins_attempt = (counter.advance[points] < 0) | (points == 0)
    steps = np.where(counter.advance[points] < 0, counter.spacing, counter.advance[points])
    skipped = counter.value[points]
    all_skipped = (skipped >= steps) & np.isfinite(skipped)
    ends_attempt = np.roll(begins_attempt, -1)
    firsts = np.flatnonzero(all_skipped & (begins_attempt | ~np.roll(all_skipped, 1)))
    lasts = np.flatnonzero(all_skipped & (ends_attempt | ~np.roll(all_skipped, -1)))
    for first, last in zip(firsts, lasts, strict=True):
        first_step = counter.position[points[first]] - steps[first] + 1
        if not begins_attempt[first] and skipped[first - 1] > 0:
            first_step -= min(skipped[first - 1], steps[first - 1])  # it began within the interval before
        yield _Stretch(
            first_point=points[first],
            last_point=points[last],
            first_step=int(first_step),
            last_step=int(counter.position[points[last]]),
            follows_training=not begins_attempt[first],
            goes_on=not ends_attempt[last],
        )


def _loss_scales(log: Log, counter: Curve, stretch: _Stretch) -> Array:
    for curve in log.curves_of("loss scale"):
        if curve.worker == counter.worker:
            start = np.searchsorted(curve.line, counter.line[stretch.first_point])
            stop = np.searchsorted(curve.line, counter.line[stretch.last_point], side="right")
            return curve.value[start:stop]
    return np.zeros(0)


def _is_stuck(stretch: _Stretch, scales: Array) -> bool:
    if len(scales) and scales[-1] <= _LOWEST_SCALE:
        return stretch.steps >= _LEAST_AT_LOWEST_SCALE
    if stretch.follows_training and not stretch.goes_on:
        return stretch.steps >= _LEAST_AFTER_TRAINING
    return stretch.steps >= _LONGER_THAN_ANY_SEARCH


def _message(stretch: _Stretch, scales: Array) -> str:
    skipped = f"all {stretch.steps:,} steps from {stretch.first_step} to {stretch.last_step} were skipped"
    if len(scales) and scales[-1] < scales[0]:
        skipped += f", and the loss scale fell from {scales[0]:.10g} to {scales[-1]:.10g}"
    elif len(scales):
        skipped += f", at a loss scale of {scales[-1]:.10g}"
    if stretch.goes_on:
        return f"The optimiser stopped stepping for a while: {skipped}. Look at those batches, or use bf16."
    advice = "Resume from an earlier checkpoint" if stretch.follows_training else "Start again"
    return (
        f"The optimiser has stopped stepping: {skipped}. Every gradient overflows. "
        f"{advice} with bf16 or a lower learning rate."
    )
