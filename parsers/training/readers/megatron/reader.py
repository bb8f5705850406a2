"""Megatron-LM and its forks: `iteration 4/12 | name: value | ...`."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from math import inf, isfinite, isnan, nan

from parsers.core.readers.alike_lines import SHORTEST_STRETCH, stretches
from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import LineRecord, MalformedError, RowBuffer
from parsers.core.readers.lines import Chunk, Lines
from parsers.core.readers.numbers import NUMERAL, leading_number
from parsers.core.readers.prefixes import PREFIX, without_prefix
from parsers.core.readers.times import last_stamp
from parsers.training.readers.megatron.uneventful import Iterations, iterations_like
from parsers.training.records import Event, Level, Outcome, names
from parsers.training.records.adding import Origin, add_event, add_point_columns, add_points, add_settings
from parsers.training.records.base_readers import TrainingLineReader
from parsers.training.records.values import as_epoch, as_step

_ITERATION = r"iteration\s+(?P<step>\d+)\s*/\s*(?P<total>\d+)\s*\|"
_VALIDATION = (
    r"(?:validation|valid|test)(?:[-_](?P<set>[\w-]+))? (?:loss|results) at "
    r"(?P<occasion>iteration\s+\d+[^|]{0,40}|the end[^|]{0,60})\|"
)
_ARGUMENT = rf"^{PREFIX}\s*(?P<key>[a-z]\w*) \.{{2,}} (?P<value>.*)"
_ARGUMENTS_EDGE = r"--- (?P<end>end of )?arguments ---"

_GRADIENT_NORM = "grad norm"
_CLEAR_OF_ZERO = 1.0  # a loss that has never been below this does not turn negative from one line to the next
_BREAKS_OFF = "the line breaks off; the fields before that were read"
_OTHER_OUTPUT = re.compile(r"\[|\d\d:\d\d:\d\d")  # the heading of a line that was written into a field
_WITHOUT_COLON = re.compile(rf"\s*([A-Za-z][A-Za-z_ ]*) ({NUMERAL})\s*")  # the oldest spelling of a field
_LONGEST_WITHOUT_COLON = 200
# The oldest validation lines end without a bar, in a number whose fixed form shows that it is complete.
_LAST_PERPLEXITY = re.compile(r"PPL: \d\.\d+E[-+]\d\d$")
_LONGEST_PERPLEXITY = 40
_NEMO_EPOCH = re.compile(r"epoch (\d+), $")
# GPT-NeoX chooses a unit for each line anew.
_IN_TFLOPS = {"MFLOPS": 1e-6, "GFLOPS": 1e-3, "PFLOPS": 1e3}
_UNIT_LENGTH = len("GFLOPS")


@dataclass
class _RankHistory:
    """What one rank's earlier iteration lines held."""

    loss_name: str | None = None
    last_field: str | None = None  # of its lines that reach the loss or the counters after it
    lowest_loss: float = inf
    has_diverged: bool = False  # on its last line that took a step
    step: float = nan
    steps_since_last_line: float = nan

    def update(self, step: float, fields: dict[str, float]) -> None:
        if step != self.step:
            self.steps_since_last_line = step - self.step
            self.step = step
        relaunched = self.steps_since_last_line < 0  # and so may have other losses
        if self.loss_name is None or relaunched:
            self.loss_name = names.training_loss(list(fields)) or self.loss_name
        if self.loss_name in fields or names.NAN_ITERATIONS in fields:
            self.last_field = next(reversed(fields))
        if self.loss_name in fields:
            self.lowest_loss = min(self.lowest_loss, fields[self.loss_name])
        if relaunched:
            self.has_diverged = False


class Megatron(TrainingLineReader):
    format = "Megatron"
    signature = rf"{_ITERATION}\s*[A-Za-z]|{_VALIDATION}|{_ARGUMENTS_EDGE}|{_ARGUMENT}"
    token = re.compile(f"{_ITERATION}|{_VALIDATION}", re.ASCII)
    counts_own_records = True  # only iterations

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._histories: dict[int, _RankHistory] = defaultdict(_RankHistory)
        self._in_arguments = False
        self._lines_end_in_bar = False  # some forks do without the last one

    def read(self, chunk: Chunk, batch: Batch) -> bool:
        lines = self.lines_to_read(chunk)
        done = 0
        alike = iterations_like(lines.text[len(lines) // 2].as_py(), lines) if len(lines) >= SHORTEST_STRETCH else None
        if alike:
            for start, stop in stretches(alike.is_uneventful):
                # Its first and last line are read singly, which leaves the rank's history as all of them would.
                self.read_each(lines[done : start + 1], batch)
                done = start + 1
                if self._histories[alike.worker].loss_name in alike.metrics:
                    self._add_stretch(alike, lines, slice(done, stop - 1), batch)
                    done = stop - 1
        self.read_each(lines[done:], batch)
        return False

    def _add_stretch(self, alike: Iterations, lines: Lines, some: slice, batch: Batch) -> None:
        steps, values = alike.steps[some], alike.values[some]
        add_point_columns(
            batch, alike.metrics, values, alike.worker, line=lines.numbers[some], step=steps, time_s=alike.times[some]
        )
        history = self._histories[alike.worker]
        history.step = float(steps[-1])
        losses = values[:, alike.metrics.index(history.loss_name or "")]
        history.lowest_loss = min(history.lowest_loss, float(losses.min()))

    def is_closed(self, body: str) -> bool:
        """Whether the last field is one that ends lines. Every field ends in a bar, so that alone shows nothing."""
        if not body.endswith("|"):
            return False
        last_field = next(reversed(_fields(body)), "")
        usual_last_fields = {history.last_field or names.NAN_ITERATIONS for history in self._histories.values()}
        ends_a_validation = last_field.lower().endswith(("ppl", "ppl value"))
        return last_field in (usual_last_fields or {names.NAN_ITERATIONS}) or ends_a_validation

    def read_record(self, record: LineRecord, rows: RowBuffer) -> None:
        body = record.body
        if body.endswith("|"):
            self._lines_end_in_bar = True
        elif _LAST_PERPLEXITY.search(body[-_LONGEST_PERPLEXITY:]):
            body += "|"
        heading = self.token.match(body)
        fields = self._complete_fields(body)
        if not heading or not fields:
            raise MalformedError("expected fields such as `lm loss: 2.5 |`")
        is_iteration = heading["step"] is not None
        if self._breaks_off(body, fields, is_iteration):
            rows.batch.report(record.line, _BREAKS_OFF, record.lead + body)

        origin = Origin.of(record)
        origin.set_time(last_stamp(record.lead), rows.batch)
        if is_iteration:
            self._add_iteration(rows, origin, heading, fields, record.lead)
        else:
            _add_validation(rows, origin, heading, fields)

    def read_other(self, line: int, text: str, rows: RowBuffer) -> None:
        if edge := re.search(_ARGUMENTS_EDGE, text):
            self._in_arguments = not edge["end"]
            return
        argument = re.match(_ARGUMENT, text) if self._in_arguments else None
        if argument:
            value = argument["value"].strip()
            add_settings(rows, line, argument["key"], None if value == "None" else value)

    def _complete_fields(self, body: str) -> dict[str, float]:
        """Where lines end in a bar, only a bar shows that a field is complete."""
        if self._lines_end_in_bar:
            body, _, _ = body.rpartition("|")
        return _fields(body)

    def _breaks_off(self, body: str, fields: dict[str, float], is_iteration: bool) -> bool:
        """Whether the line stops within a field or before its loss, and short of its usual last field."""
        if not self._lines_end_in_bar:
            return False
        complete, bar, unfinished = body.rpartition("|")
        reaches_its_loss = names.NAN_ITERATIONS in fields or any(map(names.is_loss, fields))
        stops_before_its_loss = is_iteration and bool(self._histories) and not reaches_its_loss
        if not unfinished and not stops_before_its_loss:
            return False
        return not self.is_closed(complete + bar)

    def _add_iteration(
        self, rows: RowBuffer, origin: Origin, heading: re.Match[str], fields: dict[str, float], lead: str
    ) -> None:
        origin.step = as_step(heading["step"])
        if epoch := _NEMO_EPOCH.search(lead):
            # NeMo's iterations begin again in each epoch.
            origin.epoch = as_epoch(epoch[1])
            origin.step = as_step(fields.pop("global_step", origin.step))
        history = self._histories[origin.worker]
        history.update(origin.step, fields)
        fields = _with_true_loss(fields, history)
        if lead.rstrip().endswith("|"):
            # GPT-NeoX writes its speed before the iteration.
            _, _, after_heading = without_prefix(lead).rpartition("]")
            fields |= _fields(f"|{after_heading}")
        add_points(rows, origin, fields)
        if origin.step == as_step(heading["total"]):
            add_event(rows, origin, Event.END, Outcome.SUCCESS)
        rows.batch.records += 1


def _add_validation(rows: RowBuffer, origin: Origin, heading: re.Match[str], fields: dict[str, float]) -> None:
    origin.level = Level.VALIDATION
    if iteration := re.search(r"iteration\s+(\d+)", heading["occasion"]):
        origin.step = as_step(iteration[1])
    if heading["set"]:
        fields = {f"{name} ({heading['set']})": value for name, value in fields.items()}
    if "test" in heading[0]:
        fields = {f"test {name}": value for name, value in fields.items()}
    add_points(rows, origin, fields)


def _with_true_loss(fields: dict[str, float], history: _RankHistory) -> dict[str, float]:
    """The fields with the loss as it really was. Notes in the history whether the run has diverged.

    Megatron leaves out a loss that is NaN or negative, and leaves out or prints as 0 one whose steps were all skipped.
    """
    skipped = fields.get(names.SKIPPED_ITERATIONS, 0)
    some_step_was_taken = skipped < history.steps_since_last_line  # False on the first line, where that is NaN
    if skipped > 0 and not some_step_was_taken:
        return {name: value for name, value in fields.items() if value != 0 or not names.is_loss(name)}
    loss_is_nan = _lacks_its_loss(fields, history) and _shows_nan(fields, history)
    nan_reached_the_weights = isnan(fields.get(_GRADIENT_NORM, 0)) and skipped == 0
    has_a_sound_gradient = 0 < fields.get(_GRADIENT_NORM, 0) < inf
    history.has_diverged = nan_reached_the_weights or (loss_is_nan and not has_a_sound_gradient)
    if loss_is_nan:
        return {history.loss_name or "lm loss": nan, **fields}
    return fields


def _lacks_its_loss(fields: dict[str, float], history: _RankHistory) -> bool:
    """Whether the loss was left out of a line that is whole."""
    if names.NAN_ITERATIONS not in fields and history.last_field not in fields:
        return False
    if history.loss_name:
        return history.loss_name not in fields
    return not any(map(names.is_loss, fields))


def _shows_nan(fields: dict[str, float], history: _RankHistory) -> bool:
    """Whether a loss that was left out was NaN. In reinforcement learning it is as often negative."""
    gradient_norm = fields.get(_GRADIENT_NORM)
    if history.has_diverged:
        return True
    if gradient_norm is None:
        return history.loss_name is not None
    if not isfinite(gradient_norm) or fields.get(names.NAN_ITERATIONS, 0) > 0:
        return True
    return _CLEAR_OF_ZERO <= history.lowest_loss < inf


def _fields(text: str) -> dict[str, float]:
    """The names and numbers in the cells after the first bar."""
    cells = text.split("|")[1:]
    return dict(filter(None, map(_field, cells)))


@lru_cache(4096)  # half of a line's fields are the same as on the line before
def _field(cell: str) -> tuple[str, float] | None:
    name, colon, value = cell.partition(":")
    if not colon:
        found = _WITHOUT_COLON.fullmatch(cell[:_LONGEST_WITHOUT_COLON])
        if not found:
            return None
        name, value = found.groups()
    number = leading_number(value)
    if number is None or not name.strip() or _OTHER_OUTPUT.search(cell):
        return None
    unit = value.rstrip()[-_UNIT_LENGTH:]
    return " ".join(name.split()), number * _IN_TFLOPS.get(unit, 1)
