"""A run's mean step in four parts, and what a comparison of two runs leads with."""

from collections.abc import Iterator

from parsers.core.model.figures import Breakdown
from parsers.core.quantities import number, quantity
from parsers.core.tables.data import Data
from parsers.kernels.analysis.busy import PARTS
from parsers.kernels.analysis.comparison import has_step_marks, relative_work
from parsers.kernels.analysis.steps import time_of_working_gpus

_LEAST_CHANGE = 0.005  # as a share of the step


def breakdowns(data: Data) -> dict[str, Breakdown]:
    """For each run that has start times, the mean over its ranks and steps, or over whole traces without steps."""
    found = {}
    for run, tracks in data.derived(time_of_working_gpus).groupby("run"):
        has_steps = tracks["steps"].any()
        own = tracks[tracks["steps"] > 0] if has_steps else tracks
        count = own["steps"].clip(lower=1).sum()
        parts = {words: own[column].sum() / count for column, words in PARTS.items()}
        found[str(run)] = Breakdown("step" if has_steps else "trace", parts, unit="ms")
    return found


def change_in_the_step(before: Data, after: Data, names: tuple[str, str]) -> Iterator[str]:
    old, new = (next(iter(side.derived(breakdowns).values()), None) for side in (before, after))
    if old is None or new is None:
        return
    work = relative_work(after, before)
    if work is None:
        shares = [f"{part} {old.share(part):.0%} → {new.share(part):.0%}" for part in old.parts]
        yield f"From {names[0]} to {names[1]}, by share of the time: {', '.join(shares)}."
        yield "They have no step marks and few kernels in common, so their times cannot be set against each other."
        return

    is_by_step = has_step_marks(before) and has_step_marks(after)
    unit = "a step" if is_by_step else "the same work"
    new_total = new.total / work
    figures = f"{quantity(new_total, 'ms')} against {quantity(old.total, 'ms')}"
    yield f"{names[1]} takes {_more_or_less(new_total / old.total - 1)} {names[0]} for {unit}: {figures}."
    yield _changes_by_part(old, {part: value / work for part, value in new.parts.items()})
    if not is_by_step and abs(work - 1) >= _LEAST_CHANGE:
        yield f"Step marks are missing: {names[1]} holds {work:.2f}× the work, and its times are scaled to match."


def _more_or_less(change: float) -> str:
    if abs(change) < _LEAST_CHANGE:
        return "the same time as"
    return f"{number(100 * abs(change), 2)}% {'more' if change > 0 else 'less'} time than"


def _changes_by_part(old: Breakdown, new: dict[str, float]) -> str:
    """The largest change first."""
    parts = sorted((part for part in new if new[part] or old.parts[part]), key=lambda p: -abs(new[p] - old.parts[p]))
    text = ", ".join(f"{part} {quantity(old.parts[part], 'ms')} → {quantity(new[part], 'ms')}" for part in parts)
    return f"{text[0].upper()}{text[1:]}."
