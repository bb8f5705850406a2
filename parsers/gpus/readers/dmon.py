"""`nvidia-smi dmon` and `dcgmi dmon`: columns between spaces, under a header that begins with `#`."""

from collections.abc import Mapping

from parsers.gpus.readers.columns import MOST_COLUMNS, ColumnReader, Layout

_SMIS_KEYS = {
    "Date": "date",
    "Time": "time",
    "gpu": "index",
    "pwr": "power_w",
    "gtemp": "temp_c",
    "temp": "temp_c",
    "sm": "util",
    "pclk": "sm_mhz",
    "fb": "memory_mib",
    "dbecc": "uncorrected",
}
_DCGMS_KEYS = {
    "GPUTL": "util",
    "GRACT": "util_frac",
    "SMACT": "util_frac",
    "POWER": "power_w",
    "TMPTR": "temp_c",
    "SMCLK": "sm_mhz",
    "FBUSD": "memory_mib",
    "XIDER": "last_xid",
    "DVCCTR": "reasons",
    "EDVTL": "uncorrected",
}
_VALUE = r"-|N/A|-?\d[\w.:]*"


class SmiDmon(ColumnReader):
    format = "nvidia-smi dmon"
    header = signature = r"# ?(?:Date +)?(?:Time +)?gpu +(?:pwr|sm|mclk|fb|rxpci|pviol|sbecc) "
    filling = r"^\s*$|# ?(?:YYYYMMDD +)?(?:HH:MM:SS +)?Idx "

    def layout_of(self, header: str) -> Layout | None:
        names = header.partition("#")[2].split()
        return (
            Layout(rf"\s*{_cells(names, _SMIS_KEYS)}\s*$", r"^ +\d[\d:]* +(?:[\d:]+|-) +[\d-]")
            if len(names) <= MOST_COLUMNS
            else None
        )


class DcgmDmon(ColumnReader):
    format = "dcgmi dmon"
    header = signature = r"^# ?Entity +[A-Z]{4}"
    filling = r"^\s*(?:$|I[Dd]\b|GPU-C?I |Switch )"

    def layout_of(self, header: str) -> Layout | None:
        _, *names = header.lstrip("# ").split()
        row = rf"\s*GPU +(?P<index>\d+) +{_cells(names, _DCGMS_KEYS)}\s*$"
        return Layout(row, r"^\s*GPU +\d+ ") if len(names) <= MOST_COLUMNS else None


def _cells(names: list[str], keys: Mapping[str, str]) -> str:
    unused = dict(keys)
    cells = []
    for name in names:
        key = unused.get(name)
        cells.append(f"(?P<{key}>{_VALUE})" if key else r"\S+")
        unused = {other: its_key for other, its_key in unused.items() if its_key != key}
    return r"\s+".join(cells)
