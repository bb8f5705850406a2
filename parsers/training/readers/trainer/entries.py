"""One entry of the Hugging Face Trainer's log, which is the same on stdout and in trainer_state.json."""

from collections.abc import Mapping

from parsers.training.records import Event, Level, Outcome
from parsers.training.records.adding import Entries, Place
from parsers.training.records.values import as_epoch, as_step


def add_entry(at: Place, entry: Mapping[str, object], entries: Entries) -> None:
    at.epoch = as_epoch(entry.get("epoch"))
    if "step" in entry:
        at.step = as_step(entry["step"])
    # The summary's `train_loss` is no point of the curve: it is a mean, and too low after a resume.
    if "train_runtime" in entry:
        at.level = Level.SUMMARY
        entries.event(at, Event.END, Outcome.SUCCESS)
    entries.numbers_within(at, {name: value for name, value in entry.items() if name not in ("epoch", "step")})
    entries.batch.records += 1
