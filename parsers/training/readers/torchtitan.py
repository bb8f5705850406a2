"""torchtitan: `step: 10  loss:  3.86442  grad_norm: 16.6787  memory: ...`."""

import re

from parsers.core.readers.numbers import leading_number
from parsers.core.readers.times import last_stamp
from parsers.training.records import Level
from parsers.training.records.adding import Entries, Place
from parsers.training.records.base_readers import LineReader
from parsers.training.records.values import MalformedError, as_step

_FIELD = re.compile(r"(?<!\S)(?P<name>[A-Za-z][\w/()]*):\s+(?P<value>\S+)")
_SETTINGS = {
    "device mesh": r"Building \d+-D device mesh with (.*)",
    "parallelism": r"Building device mesh with parallelism: (.*)",
    "gpu": r"(?:CUDA|GPU) capacity: (.*?)(?: \(\d+\))? with ",
    "model": r"INFO - Model (.*) size: [\d,]+ total parameters",
    "parameters": r"INFO - Model .* size: ([\d,]+) total parameters",
    "local batch size": r"is initialized.* local batch size (\d+)",
    "global batch size": r"is initialized.* global batch size (\d+)",
    "sequence length": r"is initialized.* sequence length (\d+)",
    "total steps": r"is initialized.* total steps (\d+)",
}


class Torchtitan(LineReader):
    format = "torchtitan"
    token = re.compile(r"(?P<validation>validate )?step:\s*(?P<step>\d+)\s+loss:", re.ASCII)
    # Many scripts print a step and a loss. What else stands on the line makes it torchtitan's.
    signature = "|".join(
        (r"\[titan\].*step:\s*\d+\s+loss:", r"step:\s*\d+\s+loss:.*\smemory:\s+[\d.]+GiB", *_SETTINGS.values())
    )

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._usual_fields = 0  # of a training line

    def is_closed(self, body: str) -> bool:
        return bool(re.search(r"mfu:\s+(?:[\d.]+%|N/A)$", body))

    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        heading = self.token.match(body)
        fields = {name: number for name, text in _FIELD.findall(body) if (number := leading_number(text)) is not None}
        if not heading or "loss" not in fields:
            raise MalformedError("the loss is not a number")
        if not heading["validation"]:
            self._check_length(fields, body)
        entries.batch.records += 1
        entries.stamp(at, last_stamp(lead))
        at.step = as_step(heading["step"])
        at.level = Level.VALIDATION if heading["validation"] else Level.STEP
        fields.pop("step", None)
        # Pipeline stages before the last have no loss, and print -1 or a multiple of it.
        if fields["loss"] < 0 and fields["loss"].is_integer():
            del fields["loss"]
        entries.numbers(at, {(heading["validation"] or "") + name: value for name, value in fields.items()})

    def _check_length(self, fields: dict[str, float], body: str) -> None:
        """A line with fewer fields than all before it was broken off, perhaps within a number."""
        if len(fields) < self._usual_fields and not self.is_closed(body):
            raise MalformedError("the line breaks off before its usual last field")
        self._usual_fields = min(len(fields), self._usual_fields or len(fields))

    def read_other(self, line: int, text: str, entries: Entries) -> None:
        for key, pattern in _SETTINGS.items():
            if found := re.search(pattern, text):
                entries.settings(line, key, found[1].strip())
