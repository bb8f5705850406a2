"""The iteration lines on which nothing happens: one rank takes its next step, and all its numbers are finite."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsers.core.model.figures import Array
from parsers.core.readers.alike_lines import are_named_numbers, cells_like, numbers_between, numbers_like
from parsers.core.readers.lines import Lines, as_mask
from parsers.core.readers.prefixes import rank_in
from parsers.core.readers.times import STAMP
from parsers.training import limits
from parsers.training.records import names
from parsers.training.records.adding import is_possible_time

# A heading with anything else, such as another time or NeMo's epoch, is left to the reader of single lines.
_HEADING = re.compile(
    rf"(?P<lead>(?P<prefix>(?: *\d+: |\[(?:rank|default)\d+\]: ?)* *\[?)(?:(?P<stamp>{STAMP})\]? *)?iteration )"
    r" *\d+(?P<end>/ *(?P<total>\d{1,15}) )",
    re.ASCII,
)


class Iterations(NamedTuple):
    """Each array has an element for every line. Only those of the uneventful lines mean anything."""

    is_uneventful: Array
    worker: int
    metrics: list[str]
    steps: Array
    times: Array
    values: Array


def iterations_like(model: str, lines: Lines) -> Iterations | None:
    """None if the model is no plain iteration line with a loss."""
    first, *fields = model.removesuffix("|").split("|")
    heading = _HEADING.fullmatch(first)
    metrics = [" ".join(field.partition(":")[0].split()) for field in fields]
    has_plain_names = all(metrics) and len(set(metrics)) == len(metrics) and "[" not in "".join(metrics)
    if not (heading and model.endswith("|") and has_plain_names and are_named_numbers(fields)):
        return None
    if not names.training_loss(metrics):
        return None
    positions, (headings, *cells, after_last_bar) = cells_like(model, lines.text, "|")
    steps, times = np.full((2, len(lines)), np.nan)
    values = np.full((len(lines), len(metrics)), np.nan)
    steps[positions], times[positions] = _steps_and_times(heading, headings)
    values[positions] = numbers_like(fields, cells)

    is_uneventful = np.isfinite(values).all(axis=1) & (steps == np.floor(steps))
    is_uneventful &= (steps > np.append(np.inf, steps[:-1])) & (steps >= 0)
    is_uneventful &= steps < min(int(heading["total"]), limits.LARGEST_STEP)
    is_uneventful[positions] &= as_mask(pc.equal(after_last_bar, ""))
    if heading["stamp"]:
        is_uneventful &= is_possible_time(times) & (times > 0)
    if names.SKIPPED_ITERATIONS in metrics:
        is_uneventful &= values[:, metrics.index(names.SKIPPED_ITERATIONS)] == 0
    return Iterations(is_uneventful, rank_in(heading["lead"]) or 0, metrics, steps, times, values)


def _steps_and_times(model: re.Match[str], headings: pa.Array) -> tuple[Array, Array]:
    """A stamp has a fixed width, so it stands where the model's does."""
    times = np.full(len(headings), np.nan)
    if not model["stamp"]:
        return numbers_between(model["lead"], headings, model["end"]), times
    start, stop = model.span("stamp")
    fitting = pc.if_else(pc.starts_with(headings, model["prefix"]), headings, None)
    stamps = pc.replace_substring(pc.utf8_slice_codeunits(fitting, start, stop), ",", ".")
    stamps = pc.if_else(pc.match_substring_regex(stamps, f"^{STAMP}$"), stamps, None)
    rest = pc.utf8_slice_codeunits(headings, stop)
    steps = numbers_between(model["lead"][stop:], rest, model["end"])
    try:
        microseconds = stamps.cast(pa.timestamp("us")).cast(pa.int64())
    except pa.ArrowInvalid:  # a date that no calendar has, or more digits
        return steps, times
    return steps, microseconds.to_numpy(zero_copy_only=False) / 1e6
