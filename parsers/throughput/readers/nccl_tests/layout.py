"""The columns of an nccl-tests table, taken from its header line: they vary with version, build and options."""

import re
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

_NUMBER = r"\d+(?:\.\d*)?(?:e[-+]?\d+)?|inf|-?nan"
_CELL_PATTERNS = {
    "size": r"\d{1,18}",
    "count": r"\d+",
    "type": r"[A-Za-z]\w*",
    "redop": r"[A-Za-z]\w*",
    "root": r"-?\d+",
    "time": _NUMBER,
    "algbw": _NUMBER,
    "busbw": _NUMBER,
    "check": rf"(?:N/A|{_NUMBER})\*?",
}
_CELLS = {name: re.compile(pattern, re.ASCII) for name, pattern in _CELL_PATTERNS.items()}
_SYNONYMS = {"cputime": "time", "#wrong": "check", "error": "check"}
_MAY_BE_BLANK = ("redop", "root", "check")

# How far rounding to the printed digits can move algbw from size ÷ time.
_ROUNDING_GB_S = 0.011
_ROUNDING_SHARE = 0.06

Transfer = dict[str, Any]  # fields of TRANSFERS


@dataclass(frozen=True)
class TableLayout:
    """A row has some shared columns, then a set of figures for each placement: out of place, in place, or both."""

    names: tuple[str, ...]  # up to the last column that is read
    counts_wrong: bool  # the old check column holds the largest deviation instead
    in_place_only: bool

    @classmethod
    def of(cls, header: str, placements: str) -> "TableLayout | None":
        """The layout of a header, or None if it lacks the figures. `placements` is the line above it, if any."""
        words = header.lstrip("# \t").split()
        names = [_SYNONYMS.get(word, word) for word in words]
        sets = names.count("time")
        if sets not in (1, 2) or names.count("algbw") != sets or names.count("busbw") != sets:
            return None
        last = max(position for position, name in enumerate(names) if name in _CELLS)
        return cls(
            names=tuple(names[: last + 1]),
            counts_wrong="#wrong" in words,
            in_place_only=bool(placements) and "out-of-place" not in placements,
        )

    def transfers(self, cells: list[str]) -> list[Transfer] | None:
        """A transfer for each placement, or None if the cells are no whole row."""
        if found := self._read(self.names, cells):
            return found
        # A header can name a column that the rows leave blank. Only a reading whose figures agree is believed.
        optional = [name for name in _MAY_BE_BLANK if name in self.names]
        for count in range(1, len(optional) + 1):
            for blank in combinations(optional, count):
                found = self._read(tuple(name for name in self.names if name not in blank), cells)
                if found and all(map(_figures_agree, found)):
                    return found
        return None

    def _read(self, names: tuple[str, ...], cells: list[str]) -> list[Transfer] | None:
        if len(cells) < len(names):
            return None
        named_cells = list(zip(names, cells, strict=False))
        if any(name in _CELLS and not _CELLS[name].fullmatch(cell) for name, cell in named_cells):
            return None

        starts = [position for position, name in enumerate(names) if name == "time"]
        shared = dict(named_cells[: starts[0]])
        sets = [dict(named_cells[start:end]) for start, end in pairwise([*starts, len(names)])]
        if "size" not in shared or not all("algbw" in figures and "busbw" in figures for figures in sets):
            return None
        in_place_of_sets = [False, True] if len(sets) == 2 else [self.in_place_only]
        return [
            {
                "bytes": int(shared["size"]),
                "dtype": shared.get("type"),
                "redop": shared.get("redop"),
                "in_place": in_place,
                "time_us": float(figures["time"]),
                "algbw_gb_s": float(figures["algbw"]),
                "busbw_gb_s": float(figures["busbw"]),
                "wrong": wrong_count(figures.get("check", "N/A")) if self.counts_wrong else None,
            }
            for in_place, figures in zip(in_place_of_sets, sets, strict=True)
        ]


def wrong_count(cell: str) -> int | None:
    number = float(cell.rstrip("*").replace("N/A", "nan"))
    return int(number) if 0 <= number < 2**62 else None  # NaN and infinity fail this too


def _figures_agree(transfer: Transfer) -> bool:
    """Whether algbw is size ÷ time, to the digits printed."""
    time_us, algbw = transfer["time_us"], transfer["algbw_gb_s"]
    if time_us <= 0:
        return False
    expected = transfer["bytes"] / time_us / 1000
    return bool(abs(expected - algbw) <= _ROUNDING_GB_S + _ROUNDING_SHARE * algbw)
