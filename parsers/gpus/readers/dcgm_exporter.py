"""dcgm-exporter's metrics, as Prometheus scrapes them."""

import re

from parsers.core.readers.batch import Batch
from parsers.core.readers.guest_reader import GuestReader
from parsers.core.readers.lines import Lines
from parsers.gpus.records.cells import add_sample_rows

_KEYS = {
    "GPU_UTIL": "util",
    "GPU_TEMP": "temp_c",
    "POWER_USAGE": "power_w",
    "SM_CLOCK": "sm_mhz",
    "MAX_SM_CLOCK": "max_sm_mhz",
    "FB_USED": "memory_mib",
    "XID_ERRORS": "last_xid",
    "CLOCK_THROTTLE_REASONS": "reasons",
    "CLOCKS_EVENT_REASONS": "reasons",
    "ECC_DBE_VOL_TOTAL": "uncorrected",
    "ROW_REMAP_PENDING": "remap_pending",
    "ROW_REMAP_FAILURE": "remap_failed",
    "PCIE_LINK_WIDTH": "link_width",
    "PCIE_MAX_LINK_WIDTH": "max_link_width",
}
_LABELS = {
    "gpu": "index",
    "UUID": "uuid",
    "pci_bus_id": "bus_id",
    "modelName": "name",
    "Hostname": "host",
    "hostname": "host",
}
_VALUE = re.compile(r"DCGM_FI_(?:DEV_)?(?P<metric>\w+)\{(?P<labels>.*)\} +(?P<value>\S+)(?: +\d+)?\s*$")
_LABEL = re.compile(r'(?<!\w)(\w+)="([^"]*)"')


class DcgmExporter(GuestReader):
    format = "dcgm-exporter"
    signature = r"^DCGM_FI_\w+\{"
    reads_numbers = True
    least_own_share = 0.1  # a scrape has the exporter's own metrics too

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._gpus: dict[tuple[str | None, ...], dict[str, str]] = {}  # of this scrape
        self._seen: set[tuple[str, str]] = set()

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        for line, text in lines.matching(self.signature):
            if found := _VALUE.match(text):
                self._read_value(line, found, batch)
            else:
                batch.reject(line, "expected a metric, its labels and a value", text)
        return len(lines.matching(r"^(?:# (?:HELP|TYPE) )?DCGM_"))

    def is_whole(self, line: str) -> bool:
        """A flag has one digit, and any other value may have lost some."""
        return line.startswith("DCGM_FI_DEV_ROW_REMAP") and bool(_VALUE.match(line))

    def finish(self, batch: Batch) -> None:
        values = batch.records
        add_sample_rows(batch, list(self._gpus.values()))
        batch.records = values
        self._gpus, self._seen = {}, set()

    def _read_value(self, line: int, found: re.Match[str], batch: Batch) -> None:
        series = (found["metric"], found["labels"])
        if series in self._seen:  # the next scrape has begun
            self.finish(batch)
        self._seen.add(series)
        labels = {_LABELS[name]: value for name, value in _LABEL.findall(found["labels"]) if name in _LABELS}
        identity = tuple(labels.get(key) for key in ("host", "index", "uuid"))
        gpu = self._gpus.setdefault(identity, labels | {"line": str(line)})
        if key := _KEYS.get(found["metric"]):
            gpu[key] = found["value"]
        batch.records += 1
