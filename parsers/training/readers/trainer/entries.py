"""One entry of the Hugging Face Trainer's log, which is the same on stdout and in trainer_state.json."""

from collections.abc import Mapping

from parsers.core.readers.line_reader import RowBuffer
from parsers.training.records import Event, FormatTraits, Level, Outcome
from parsers.training.records.adding import Origin, add_event, add_nested_points
from parsers.training.records.values import as_epoch, as_step

# The Trainer leaves NaN losses out of its mean, so where all are NaN it logs 0.
TRAINER_TRAITS = FormatTraits(logs_nan_as_zero=True, is_buffered=True)


def add_entry(rows: RowBuffer, origin: Origin, entry: Mapping[str, object]) -> None:
    """Adds the entry's numbers, and counts it as a record."""
    origin.epoch = as_epoch(entry.get("epoch"))
    if "step" in entry:
        origin.step = as_step(entry["step"])
    # The summary's `train_loss` is no point of the curve: it is a mean, and too low after a resume.
    if _is_summary(entry):
        origin.level = Level.SUMMARY
        add_event(rows, origin, Event.END, Outcome.SUCCESS)
    metrics = {name: value for name, value in entry.items() if name not in ("epoch", "step")}
    add_nested_points(rows, origin, metrics)
    rows.batch.records += 1


def _is_summary(entry: Mapping[str, object]) -> bool:
    """Whether the entry closes the run. With `include_num_input_tokens_seen`, every entry has the time so far."""
    if "train_runtime" not in entry or "loss" in entry:
        return False
    counts_tokens = "num_input_tokens_seen" in entry or "train_tokens_per_second" in entry
    has_totals = "train_loss" in entry or "train_samples_per_second" in entry
    return has_totals or not counts_tokens
