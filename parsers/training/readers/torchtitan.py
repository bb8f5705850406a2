"""torchtitan: `step: 10  loss:  3.86442  grad_norm: 16.6787  memory: ...`."""

import re

from parsers.core.readers.line_reader import LineRecord, MalformedError, RowBuffer
from parsers.core.readers.times import last_stamp
from parsers.training.records import Level
from parsers.training.records.adding import Origin, add_points, add_settings
from parsers.training.records.base_readers import TrainingLineReader
from parsers.training.records.values import as_step, leading_numbers

# Many scripts print a step and a loss. What else stands on the line makes it torchtitan's.
_WITH_LOGGER_NAME = r"\[titan\].*step:\s*\d+\s+loss:"
_WITH_MEMORY = r"step:\s*\d+\s+loss:.*\smemory:\s+[\d.]+GiB"
_LAST_FIELD = re.compile(r"mfu:\s+(?:[\d.]+%|N/A)$")
_FIELD = re.compile(r"(?<!\S)(?P<name>[A-Za-z][\w/()]*):\s+(?P<value>\S+)")
_SETTINGS = {
    "device mesh": r"Building \d+-D device mesh with (.*)",
    "parallelism": r"Building device mesh with parallelism: (.*)",
    "gpu": r"(?:CUDA|GPU) capacity: (.*?)(?: \(\d+\))? with ",
    "model": r"INFO - Model (.*) size: [\d,]+ total parameters",
    "parameters": r"INFO - Model .* size: ([\d,]+) total parameters",
    "local batch size": r"is initialized.* local batch size (\d+)",
    "global batch size": r"is initialized.* global batch size (\d+)",
    "tokens per rank": r"is initialized.* (\d+) tokens per DP rank",
    "tokens per step": r"is initialized.* (\d+) tokens per train step",
    "sequence length": r"is initialized.* (?:sequence|maximum context) length (\d+)",
    "total steps": r"is initialized.* total steps (\d+)",
}


class Torchtitan(TrainingLineReader):
    format = "torchtitan"
    signature = "|".join((_WITH_LOGGER_NAME, _WITH_MEMORY, *_SETTINGS.values()))
    token = re.compile(r"(?P<validation>validate )?step:\s*(?P<step>\d+)\s+loss:", re.ASCII)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._fewest_fields: int | None = None  # on a training line so far

    def is_closed(self, body: str) -> bool:
        return bool(_LAST_FIELD.search(body))

    def read_record(self, record: LineRecord, rows: RowBuffer) -> None:
        heading = self.token.match(record.body)
        fields = leading_numbers(_FIELD.findall(record.body))
        if not heading or "loss" not in fields:
            raise MalformedError("the loss is not a number")
        if not heading["validation"]:
            self._check_length(len(fields), record.body)

        origin = Origin.of(record)
        origin.set_time(last_stamp(record.lead), rows.batch)
        origin.step = as_step(heading["step"])
        fields.pop("step", None)
        # Pipeline stages before the last have no loss, and print -1 or a multiple of it.
        if fields["loss"] < 0 and fields["loss"].is_integer():
            del fields["loss"]
        if heading["validation"]:
            origin.level = Level.VALIDATION
            fields = {f"validate {name}": value for name, value in fields.items()}
        add_points(rows, origin, fields)

    def read_other(self, line: int, text: str, rows: RowBuffer) -> None:
        for key, pattern in _SETTINGS.items():
            if found := re.search(pattern, text):
                add_settings(rows, line, key, found[1].strip())

    def _check_length(self, field_count: int, body: str) -> None:
        """Refuses a line with fewer fields than all before it: it was broken off, perhaps within a number."""
        if self._fewest_fields is None:
            self._fewest_fields = field_count
        elif field_count < self._fewest_fields:
            if not self.is_closed(body):
                raise MalformedError("the line breaks off before its usual last field")
            self._fewest_fields = field_count
