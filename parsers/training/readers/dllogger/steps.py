"""dllogger's `step` is whatever the script passed. These are the conventions."""

import re
from collections.abc import Iterable

from parsers.core.readers.numbers import number_of
from parsers.training.records import Event, Level, Outcome
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import as_epoch, as_step

PARAMETER = "PARAMETER"

STEP_WORDS = re.compile(
    r"(?:(?P<stage>[A-Za-z]+) +)?(?P<unit>epoch|iteration|iter|step):? *(?P<number>-?\d+(?:\.\d+)?)(?:/\d+)?",
    re.IGNORECASE | re.ASCII,
)
_LEVELS = (Level.SUMMARY, Level.EPOCH, Level.STEP, Level.VALIDATION)


def locate(at: Place, step: object) -> None:
    """Fill in the place from `[]`, `[epoch]`, `[epoch, iteration]`, one more for validation, a number, or words."""
    if isinstance(step, list):
        at.level = _LEVELS[min(len(step), 3)]
        at.epoch, at.step = as_epoch([*step, None][0]), as_step([*step, None, None][1])
    elif number_of(step) is not None:
        at.step = as_step(step)
    else:
        at.level = Level.SUMMARY
        for word in STEP_WORDS.finditer(str(step)):
            if word["unit"].lower() == "epoch":
                at.epoch, at.level = as_epoch(word["number"]), min(at.level, Level.EPOCH)
            elif (word["stage"] or "").lower().startswith(("val", "eval", "test")):
                at.level = Level.VALIDATION
            else:
                at.step, at.level = as_step(word["number"]), Level.STEP


def announce(at: Place, keys: Iterable[str], entries: Entries) -> None:
    """Scripts close with a summary, and some log their checkpoints as settings."""
    if at.level == Level.SUMMARY:
        entries.event(at, Event.END, Outcome.SUCCESS)
    elif "checkpoint_step" in keys:
        entries.event(at, Event.PAUSE)
