"""The readings of the host's GPUs in a Weights & Biases run file. They include GPUs that are not the run's."""

import re
from collections import defaultdict
from typing import Any

from parsers.core.readers.base import RecordReader
from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.line_reader import RowBuffer
from parsers.core.readers.wandb_file import MAGIC, WandbEntries, values_in
from parsers.gpus.records import SAMPLES

_READING = re.compile(r"gpu\.(\d{1,4})\.(\w+)", re.ASCII)
# Each with its column, and what to divide it by. `memory` is how busy the memory is, not how full.
_COLUMNS = {
    "gpu": ("util_frac", 100),
    "temp": ("temp_c", 1),
    "powerWatts": ("power_w", 1),
    "smClock": ("sm_mhz", 1),
    "memoryAllocatedBytes": ("memory_mib", 2**20),
}
_LARGEST_READING = 1e15


class SystemMetrics(RecordReader):
    format = "W&B system metrics"
    companion = True

    def __init__(self, name: str = "") -> None:
        super().__init__(name)
        self._entries = WandbEntries()

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(head.startswith(MAGIC))

    def feed(self, block: bytes, batch: Batch) -> None:
        with RowBuffer(batch) as rows:
            for line, record, _ in self._entries.feed(block):
                if record is not None and record.HasField("stats"):
                    for index, readings in sorted(_by_gpu(values_in(record.stats.items)).items()):
                        rows.add(SAMPLES, line=line, wall_s=float(record.stats.time.seconds), index=index, **readings)
                        batch.records += 1

    def finish(self, batch: Batch, growing: bool) -> None:
        batch.standing = Standing.ROUTINE


def _by_gpu(values: dict[str, Any]) -> dict[int, dict[str, float]]:
    by_gpu: dict[int, dict[str, float]] = defaultdict(dict)
    for name, value in values.items():
        found = _READING.fullmatch(name)
        if found and found[2] in _COLUMNS and isinstance(value, int | float) and 0 <= value < _LARGEST_READING:
            column, divisor = _COLUMNS[found[2]]
            by_gpu[int(found[1])][column] = value / divisor
    return by_gpu
