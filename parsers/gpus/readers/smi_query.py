"""`nvidia-smi -q`: a tree for each GPU. Keys recur, so each value is read by its path."""

import re

from parsers.core.readers.batch import Batch
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.lines import Lines
from parsers.core.readers.numbers import number_of
from parsers.core.readers.pci import ADDRESS
from parsers.core.readers.prefixes import host_in, without_prefix
from parsers.core.readers.wall_clock import as_iso
from parsers.gpus.records.cells import FAILURE, add_sample_rows

_REASONS = r"clocks (?:event|throttle) reasons/(?:hw slowdown/)?"
_KEYS = {
    "name": r"product name",
    "uuid": r"gpu uuid",
    "util": r"utilization/gpu",
    "temp_c": r"temperature/gpu current temp",
    "power_w": r"(?:gpu )?power readings/(?:average |instantaneous )?power draw",
    "sm_mhz": r"clocks/sm",
    "max_sm_mhz": r"max clocks/sm",
    "memory_mib": r"fb memory usage/used",
    "is_power_cap": rf"{_REASONS}sw power cap",
    "is_hardware": rf"{_REASONS}hw slowdown",
    "is_heat": rf"{_REASONS}sw thermal slowdown",
    "is_hardware_heat": rf"{_REASONS}hw thermal slowdown",
    "is_power_brake": rf"{_REASONS}hw power brake slowdown",
    "uncorrected": r"ecc errors/volatile/(?:[ds]ram uncorrectable[^/]*|double bit/total)",
    "remap_pending": r"remapped rows/pending|retired pages/pending.*",
    "remap_failed": r"remapped rows/remapping failure occurred",
    "link_width": r"pci/gpu link info/link width/current",
    "max_link_width": r"pci/gpu link info/link width/max",
    "recovery": r"gpu reset status/reset required|gpu recovery action",
}
_KEY = re.compile("|".join(f"(?P<{key}>{pattern})" for key, pattern in _KEYS.items()))
_HEADING = rf"GPU ({ADDRESS})\s*$"
_ANY_LINE = rf"(?:^|: )(?: {{4}}|=+NVSMI LOG|Timestamp |Driver Version|CUDA Version|Attached GPUs|{_HEADING})"
_GPU = re.compile(_HEADING)
_FAILURE = re.compile(FAILURE)
_INDENT = 4
_DEEPEST = 8


class SmiQuery(GuestReader):
    format = "nvidia-smi -q"
    signature = r"=NVSMI LOG=|^GPU [0-9A-F]{4,8}:[0-9A-F]{2}:[0-9A-F]{2}\.\d\s*$"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._time = ""
        self._gpu: dict[str, str] | None = None
        self._path: list[str] = []
        self._gpus_attached = 0.0
        self._gpus: list[dict[str, str]] = []  # of this report

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = lines.matching(_ANY_LINE)
        for line, text in own:
            self._read_line(line, text, batch)
        return len(own)

    def is_whole(self, line: str) -> bool:
        return not line[-1:].isdigit()

    def finish(self, batch: Batch) -> None:
        """A report has no indices. It lists the GPUs in their order, unless it was asked for only some."""
        if len(self._gpus) == self._gpus_attached:
            for index, gpu in enumerate(self._gpus):
                gpu["index"] = str(index)
        add_sample_rows(batch, self._gpus)
        self._gpus, self._gpu = [], None

    def _read_line(self, line: int, text: str, batch: Batch) -> None:
        body = text if text.startswith(" " * _INDENT) else without_prefix(text)
        name, _, value = (part.strip() for part in body.partition(" : "))
        depth = (len(body) - len(body.lstrip())) // _INDENT
        if "NVSMI LOG" in body:
            self.finish(batch)
        elif found := _GPU.match(body):
            self._gpu = {"line": str(line), "bus_id": found[1], "time": self._time, "host": host_in(text) or ""}
            self._gpus.append(self._gpu)
        elif name == "Timestamp" and not depth:
            self._time = as_iso(value)
        elif name == "Attached GPUs":
            self._gpus_attached = number_of(value) or 0
        elif self._gpu is not None and 0 < depth <= _DEEPEST:
            self._path[depth - 1 :] = [name.lower()]
            _store(self._gpu, "/".join(self._path), value)


def _store(gpu: dict[str, str], path: str, value: str) -> None:
    found = _KEY.fullmatch(path)
    key = found.lastgroup if found else None
    if key is None:
        return
    if failure := _FAILURE.search(value):
        gpu["failure"] = failure[0]
    elif key == "uncorrected" and value.isascii() and value.isdecimal():
        gpu[key] = str(int(gpu.get(key, "0")) + int(value[:15]))
    elif key != "uncorrected" and gpu.get(key, "N/A") in ("N/A", "No", "None"):
        gpu[key] = value
