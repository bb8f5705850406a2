"""The options of the scale views."""

from parsers.core.model.options import Dial, Option, number_between, optional, positive_integer

_percentile = number_between(0, 100)


def _percentiles(text: str) -> tuple[float, ...]:
    """Parse `50,90,99`, and drop repeats."""
    percentiles = [_percentile(part) for part in text.split(",")]
    return tuple(dict.fromkeys(percentiles))


PERCENTILES = Option("percentiles", "50,90,95,99,99.9", _percentiles, "P,P", "Percentiles of scale and amax.")
STEPS = Option(
    "steps", "", optional(positive_integer), "N", "Denoising steps for each image; turns on per-step figures."
)
CFG_PASSES = Option("cfg_passes", "1", positive_integer, "N", "Calls of each layer in one step.")
STEP_PERCENTILE = Option("step_percentile", "99.9", _percentile, "P", "Percentile of the scale taken within a step.")
PERCENTILE = Option(
    "percentile",
    "99.9",
    _percentile,
    "P",
    "Percentile of the scale that calibration starts from.",
    Dial("(", ")", (50, 90, 95, 99, 99.5, 99.9, 99.99, 100)),
)
MARGIN = Option(
    "margin",
    "1.08",
    number_between(0.01, 100),
    "FACTOR",
    "Factor by which calibration raises that percentile.",
    Dial("{", "}", (0.9, 0.95, 1, 1.02, 1.04, 1.06, 1.08, 1.1, 1.15, 1.2, 1.3, 1.5, 2)),
)

OPTIONS = (PERCENTILES, STEPS, CFG_PASSES, STEP_PERCENTILE, PERCENTILE, MARGIN)
