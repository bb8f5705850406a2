"""dllogger's `step` is whatever the script passed. These are the conventions."""

import re
from collections.abc import Container

from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.numbers import number_of
from parsers.training.records import Event, Level, Outcome
from parsers.training.records.adding import Origin, add_event
from parsers.training.records.values import as_epoch, as_step

PARAMETER = "PARAMETER"  # in place of a step: the record holds settings

# `Epoch: 2`, `iter 5/48` or `Validation Iteration: 3`
STEP_WORDS = re.compile(
    r"(?:(?P<stage>[A-Za-z]+) +)?(?P<unit>epoch|iteration|iter|step):? *(?P<number>-?\d+(?:\.\d+)?)(?:/\d+)?",
    re.IGNORECASE | re.ASCII,
)
_EVALUATION_STAGES = ("val", "eval", "test")
_LEVEL_BY_LENGTH = {0: Level.SUMMARY, 1: Level.EPOCH, 2: Level.STEP}


def set_position(origin: Origin, step: object) -> None:
    """Fills in the epoch, step and level from dllogger's step: a list, a number, or words."""
    if isinstance(step, list):
        _set_from_list(origin, step)
    elif number_of(step) is not None:
        origin.step = as_step(step)
    else:
        _set_from_words(origin, str(step))


def _set_from_list(origin: Origin, step: list[object]) -> None:
    """`[]`, `[epoch]`, `[epoch, iteration]`, or a longer list for validation."""
    origin.level = _LEVEL_BY_LENGTH.get(len(step), Level.VALIDATION)
    if len(step) >= 1:
        origin.epoch = as_epoch(step[0])
    if len(step) >= 2:
        origin.step = as_step(step[1])


def _set_from_words(origin: Origin, text: str) -> None:
    origin.level = Level.SUMMARY
    for words in STEP_WORDS.finditer(text):
        stage = (words["stage"] or "").lower()
        if words["unit"].lower() == "epoch":
            origin.epoch = as_epoch(words["number"])
            if origin.level == Level.SUMMARY:
                origin.level = Level.EPOCH
        elif stage.startswith(_EVALUATION_STAGES):
            origin.level = Level.VALIDATION
        else:
            origin.step = as_step(words["number"])
            origin.level = Level.STEP


def add_implied_event(rows: RowBuffer, origin: Origin, keys: Container[str] = ()) -> None:
    """Adds the end of the run for a summary, or a pause for a checkpoint, which some scripts log as a setting."""
    if origin.level == Level.SUMMARY:
        add_event(rows, origin, Event.END, Outcome.SUCCESS)
    elif "checkpoint_step" in keys:
        add_event(rows, origin, Event.PAUSE)
