"""Megatron-LM and its forks: `iteration 4/12 | name: value | ...`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite, nan

from parsers.core.readers.numbers import NUMERAL, leading_number
from parsers.core.readers.prefixes import PREFIX, without_prefix
from parsers.core.readers.times import last_stamp
from parsers.training.records import Event, Level, Outcome, names
from parsers.training.records.adding import Entries, Place
from parsers.training.records.base_readers import LineReader
from parsers.training.records.values import MalformedError, as_epoch, as_step

_ITERATION = r"iteration\s+(?P<step>\d+)\s*/\s*(?P<total>\d+)\s*\|"
_VALIDATION = (
    r"(?:validation|valid|test)(?:[-_](?P<set>[\w-]+))? (?:loss|results) at "
    r"(?P<occasion>iteration\s+\d+[^|]{0,40}|the end[^|]{0,60})\|"
)
_ARGUMENT = rf"^{PREFIX}\s*(?P<key>[a-z]\w*) \.{{2,}} (?P<value>.*)"
_ARGUMENTS_EDGE = r"--- (?P<end>end of )?arguments ---"

_SKIPPED = "number of skipped iterations"
_INTRUDER = re.compile(r"\[|\d\d:\d\d:\d\d")
_WITHOUT_COLON = re.compile(rf"\s*([A-Za-z][A-Za-z_ ]*) ({NUMERAL})\s*")
_LAST_PERPLEXITY = re.compile(r"PPL: \d\.\d+E[-+]\d\d$")
_EPOCH = re.compile(r"epoch (\d+), $")
# GPT-NeoX chooses a unit for each line anew.
_IN_TFLOPS = {"MFLOPS": 1e-6, "GFLOPS": 1e-3, "PFLOPS": 1e3}


@dataclass
class _Habits:
    """What one rank's earlier lines held."""

    loss: str | None = None  # the training loss's name
    last_field: str | None = None
    step: float = nan
    interval: float = nan


class Megatron(LineReader):
    format = "Megatron"
    token = re.compile(f"{_ITERATION}|{_VALIDATION}", re.ASCII)
    signature = rf"{_ITERATION}\s*[A-Za-z]|{_VALIDATION}|{_ARGUMENTS_EDGE}|{_ARGUMENT}"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._habits: dict[int, _Habits] = {}
        self._in_arguments = False
        self._ends_in_bar = False

    def is_closed(self, body: str) -> bool:
        """Every field ends in a bar, so only the field that ended earlier lines shows the end of one."""
        last = next(reversed(_fields(body)), "")
        endings = {habits.last_field for habits in self._habits.values()} or {names.NAN_ITERATIONS}
        return body.endswith("|") and (last in endings or last.lower().endswith(("ppl", "ppl value")))

    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        # Only a bar proves a field whole, unless this fork does without the last one.
        self._ends_in_bar |= body.endswith("|")
        body += "|" * bool(_LAST_PERPLEXITY.search(body[-40:]))
        closed, _, rest = body.rpartition("|")
        heading, fields = self.token.match(body), _fields(closed if self._ends_in_bar else body)
        if not heading or not fields:
            raise MalformedError("expected fields such as `lm loss: 2.5 |`")
        lost_more = rest or (heading["step"] and self._habits and not any(map(names.is_loss, fields)))
        if self._ends_in_bar and lost_more and not self.is_closed(f"{closed}|"):
            entries.batch.report(at.line, "the line breaks off; the fields before that were read", lead + body)
        entries.stamp(at, last_stamp(lead))
        if heading["step"]:
            at.step = as_step(heading["step"])
            if epoch := _EPOCH.search(lead):  # NeMo, whose iterations begin again in each epoch
                at.epoch, at.step = as_epoch(epoch[1]), as_step(fields.pop("global_step", at.step))
            fields = self._with_true_loss(at, fields)
            if lead.rstrip().endswith("|"):  # GPT-NeoX writes its speed before the iteration
                fields |= _fields(f"|{without_prefix(lead).rpartition(']')[2]}")
            entries.batch.records += 1
        else:
            step = re.search(r"iteration\s+(\d+)", heading["occasion"])
            at.step, at.level = as_step(step and step[1]), Level.VALIDATION
            if heading["set"]:
                fields = {f"{name} ({heading['set']})": value for name, value in fields.items()}
            if "test" in heading[0]:
                fields = {f"test {name}": value for name, value in fields.items()}
        entries.numbers(at, fields)
        if at.step == as_step(heading["total"]):
            entries.event(at, Event.END, Outcome.SUCCESS)

    def read_other(self, line: int, text: str, entries: Entries) -> None:
        if edge := re.search(_ARGUMENTS_EDGE, text):
            self._in_arguments = not edge["end"]
        elif self._in_arguments and (found := re.match(_ARGUMENT, text)):
            value = found["value"].strip()
            entries.settings(line, found["key"], None if value == "None" else value)

    def _with_true_loss(self, at: Place, fields: dict[str, float]) -> dict[str, float]:
        """Megatron leaves out a loss that is NaN, and leaves out or prints as 0 one whose steps were all skipped."""
        habits = self._habits.setdefault(at.worker, _Habits())
        if at.step != habits.step:
            habits.step, habits.interval = at.step, at.step - habits.step
        skipped = fields.get(_SKIPPED, 0)
        all_skipped = skipped > 0 and not skipped < habits.interval
        if habits.loss is None or habits.interval < 0:  # a new launch may have other losses
            habits.loss = names.training_loss(list(fields)) or habits.loss
        if habits.loss in fields:
            habits.last_field = next(reversed(fields))
        if all_skipped:
            return {name: value for name, value in fields.items() if value or not names.is_loss(name)}
        if habits.loss not in fields and (names.NAN_ITERATIONS in fields or habits.last_field in fields):
            never_finite = not any(map(names.is_loss, fields)) and not isfinite(fields.get("grad norm", 0))
            if habits.loss or never_finite:
                return {habits.loss or "lm loss": nan, **fields}
        return fields


def _fields(text: str) -> dict[str, float]:
    return dict(filter(None, map(_field, text.split("|")[1:])))


@lru_cache(4096)  # half of a line's fields are the same as on the line before
def _field(cell: str) -> tuple[str, float] | None:
    name, colon, value = cell.partition(":")
    if not colon and (bare := _WITHOUT_COLON.fullmatch(cell[:200])):
        name, value = bare.groups()
    if (number := leading_number(value)) is None or not name.strip() or _INTRUDER.search(cell):
        return None
    return " ".join(name.split()), number * _IN_TFLOPS.get(value.rstrip()[-6:], 1)
