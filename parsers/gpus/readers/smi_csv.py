"""`nvidia-smi --query-gpu=… --format=csv`, under its own header or one that a script wrote."""

import re

from parsers.core.readers.batch import Batch, Standing
from parsers.core.readers.lines import Lines
from parsers.core.readers.patterns import without_names
from parsers.core.readers.prefixes import without_prefix
from parsers.gpus.readers.columns import MOST_COLUMNS, ColumnReader, Layout

_REASONS = r"clocks_(?:throttle|event)_reasons_"
# A column's name, in lower case and with `_` for every other sign. Where two fit one key, the first column counts.
_KEYS = {
    "time": r"time(?:stamp)?(?:_(?:utc|iso|s|unix))?|datetime|date|ts|epoch_s",
    "host": r"host(?:name)?|node",
    "index": r"(?:gpu_?)?(?:index|idx)|gpu(?:_?id)?",
    "bus_id": r"(?:pci_|gpu_)?bus_id",
    "uuid": r"(?:gpu_)?uuid",
    "name": r"(?:gpu_)?name",
    "util": r"(?:utili[sz]ation_gpu|gpu_?util(?:i[sz]ation)?|util_gpu|util(?:i[sz]ation)?)(?:_percent|_pct)?",
    "temp_c": r"(?:gpu_)?temp(?:erature)?(?:_gpu)?(?:_c|_celsius)?",
    "power_w": r"(?:gpu_)?(?:power|pwr)(?:_draw|_usage)?(?:_average|_instant)?(?:_w|_watts)?",
    "sm_mhz": r"(?:clocks?_(?:current_)?(?:sm|gr|graphics)|sm_clock|sm)(?:_mhz)?",
    "max_sm_mhz": r"clocks_max_(?:sm|graphics)(?:_mhz)?",
    "memory_mib": r"(?:gpu_)?mem(?:ory)?_used(?:_mi?b)?",
    "memory_gib": r"(?:gpu_)?mem(?:ory)?_used_gi?b",
    "reasons": rf"{_REASONS}active|throttle(?:_reasons)?",
    "is_power_cap": rf"{_REASONS}sw_power_cap",
    "is_hardware": rf"{_REASONS}hw_slowdown",
    "is_heat": rf"{_REASONS}sw_thermal_slowdown",
    "is_hardware_heat": rf"{_REASONS}hw_thermal_slowdown",
    "is_power_brake": rf"{_REASONS}hw_power_brake_slowdown",
    "uncorrected": r"ecc_errors_uncorrected_volatile_total",
    "remap_pending": r"remapped_rows_pending|retired_pages_pending",
    "remap_failed": r"remapped_rows_failure",
    "link_width": r"pcie_link_width_current",
    "max_link_width": r"pcie_link_width_max",
    "recovery": r"gpu_recovery_action|reset_status_reset_required",
}
_PATTERNS = {key: re.compile(pattern) for key, pattern in _KEYS.items()}
_NAMES_A_GPU = ("time", "host", "index", "bus_id", "uuid", "name")
_OWN_FIELD = r"utilization\.gpu|temperature\.gpu|power\.draw|memory\.used|clocks[._]|ecc\.errors\.|pcie\.link\."
_OWN_HEADER = rf"(?:^|[,;\t:])[ \"]*(?:{_OWN_FIELD})[^=]*$"
_SCRIPTS_HEADER = (
    r'(?i:^"?(?:time|date|ts|gpu|index|host|node)[\w ]*"?[,;\t](?:[^=:]*[,;\t])?[ "]*(?:gpu.?)?(?:temp|util))'
)
_OF_TRAINING = re.compile(r"loss|(?<![a-z])(?:step|iter(?:ation)?|epoch(?!_s))(?![a-z])")
_SMIS_TIME = r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}"
_ROW_WITHOUT_HEADER = rf"^{_SMIS_TIME}(?:, [^,]{{1,60}}){{2,}}$"
_MISSING = r"\[[^\]]*\]|N/A|ERR!|"
_CELLS = {"time": r"[^,;\t]*\d", "index": r"\d+"}
_NUMBER = rf"-?\d[\d.]*(?: ?[%\w]{{1,3}})?|{_MISSING}"
_NO_HEADER = (
    "is nvidia-smi's CSV without its header, so its columns are unknown. "
    "Put the list that you gave to --query-gpu on a first line, or record without `noheader`"
)


class SmiCsv(ColumnReader):
    format = "nvidia-smi CSV"
    header = rf"{_OWN_HEADER}|{_SCRIPTS_HEADER}|^timestamp,"
    signature = rf"{_OWN_HEADER}|{_SCRIPTS_HEADER}|{_ROW_WITHOUT_HEADER}"
    filling = r"^\s*$|Unable to determine the device handle"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._has_unknown_rows = False

    def layout_of(self, header: str) -> Layout | None:
        separator = max(",;\t", key=header.count)
        names = [_plain(name) for name in without_prefix(header).split(separator)]
        keys = _keys_of(names)
        measures = {key for key in keys if key and key not in _NAMES_A_GPU}
        is_its_own = bool(re.search(_OWN_FIELD, header))
        is_a_scripts = len(measures) > 1 and "gpu" in header.lower() and not any(map(_OF_TRAINING.search, names))
        if not measures or not (is_its_own or is_a_scripts) or not 1 < len(names) <= MOST_COLUMNS:
            return None
        if any(name[:1].isdigit() or "query_gpu" in name for name in names):
            return None
        cells = [_cell(key, separator) for key in keys]
        start = rf'^"?{_SMIS_TIME}' if keys[0] == "time" else rf"^{cells[0]}{separator}{cells[1]}{separator}"
        return Layout(f"{separator.join(cells)}{separator}?$", without_names(start))

    def read_lines(self, lines: Lines, batch: Batch) -> int:
        own = super().read_lines(lines, batch)
        if self.layout is None:
            unknown = len(lines.matching(_ROW_WITHOUT_HEADER))
            self._has_unknown_rows = self._has_unknown_rows or unknown > 0
            return unknown
        return own

    def finish(self, batch: Batch) -> None:
        if self._has_unknown_rows and not batch.records and batch.standing is Standing.OWN:
            batch.withheld = _NO_HEADER


def _plain(name: str) -> str:
    return re.sub(r"[^a-z\d]+", "_", name.lower()).strip("_")


def _keys_of(names: list[str]) -> list[str | None]:
    keys: list[str | None] = []
    for name in names:
        key = next((key for key, pattern in _PATTERNS.items() if pattern.fullmatch(name)), None)
        keys.append(None if key in keys else key)
    return keys


def _cell(key: str | None, separator: str) -> str:
    anything = f"[^{separator}]*"
    if key is None:
        return anything
    is_number = key in ("util", "temp_c", "power_w", "sm_mhz", "memory_mib", "memory_gib")
    return rf'[ "]*(?P<{key}>{_CELLS.get(key, _NUMBER if is_number else anything)})Z?[ "]*'
