"""The columns of an nccl-tests table, taken from its header line: they vary with version, build and options."""

import re
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

_NUMBER = r"\d+(?:\.\d*)?(?:e[-+]?\d+)?|inf|-?nan"
_CELLS = {
    name: re.compile(pattern, re.ASCII)
    for name, pattern in {
        "size": r"\d{1,18}",
        "count": r"\d+",
        "type": r"[A-Za-z]\w*",
        "redop": r"[A-Za-z]\w*",
        "root": r"-?\d+",
        "time": _NUMBER,
        "algbw": _NUMBER,
        "busbw": _NUMBER,
        "check": rf"(?:N/A|{_NUMBER})\*?",
    }.items()
}
_SYNONYMS = {"cputime": "time", "#wrong": "check", "error": "check"}
_MAY_BE_BLANK = ("redop", "root", "check")


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]  # up to the last that is read
    counts_wrong: bool  # the old check column holds the largest deviation instead
    in_place_only: bool

    @classmethod
    def of(cls, header: str, placements: str) -> "Layout | None":
        """`placements` is the line above, which says `out-of-place`, `in-place` or both."""
        words = header.lstrip("# \t").split()
        names = [_SYNONYMS.get(word, word) for word in words]
        if not 1 <= names.count("time") == names.count("algbw") == names.count("busbw") <= 2:
            return None
        last = max(place for place, name in enumerate(names) if name in _CELLS)
        return cls(tuple(names[: last + 1]), "#wrong" in words, "out-of-place" not in placements and bool(placements))

    def transfers(self, cells: list[str]) -> list[dict[str, Any]] | None:
        """One for each placement, or None if the cells are no whole row."""
        if found := self._read(self.names, cells):
            return found
        # A header can name a column that the rows leave blank. Only a reading whose figures agree is believed.
        blanks = [name for name in _MAY_BE_BLANK if name in self.names]
        for count in range(1, len(blanks) + 1):
            for blank in combinations(blanks, count):
                found = self._read(tuple(name for name in self.names if name not in blank), cells)
                if found and all(map(_figures_agree, found)):
                    return found
        return None

    def _read(self, names: tuple[str, ...], cells: list[str]) -> list[dict[str, Any]] | None:
        pairs = list(zip(names, cells, strict=False))
        if len(cells) < len(names) or any(name in _CELLS and not _CELLS[name].fullmatch(cell) for name, cell in pairs):
            return None
        starts = [place for place, name in enumerate(names) if name == "time"]
        shared = dict(pairs[: starts[0]])
        groups = [dict(pairs[start:end]) for start, end in pairwise([*starts, len(pairs)])]
        if "size" not in shared or not all({"algbw", "busbw"} <= group.keys() for group in groups):
            return None
        return [
            {
                "bytes": int(shared["size"]),
                "dtype": shared.get("type"),
                "redop": shared.get("redop"),
                "in_place": place == 1 or (len(groups) == 1 and self.in_place_only),
                "time_us": float(group["time"]),
                "algbw_gb_s": float(group["algbw"]),
                "busbw_gb_s": float(group["busbw"]),
                "wrong": _count(group.get("check", "N/A")) if self.counts_wrong else None,
            }
            for place, group in enumerate(groups)
        ]


def _count(cell: str) -> int | None:
    number = float(cell.rstrip("*").replace("N/A", "nan"))
    return int(number) if number < 2**62 else None


def _figures_agree(transfer: dict[str, Any]) -> bool:
    """algbw is size ÷ time, to the digits printed."""
    time, algbw = transfer["time_us"], transfer["algbw_gb_s"]
    return bool(time > 0 and abs(transfer["bytes"] / time / 1000 - algbw) <= 0.011 + 0.06 * algbw)
