"""Columns and their types."""

import re
from dataclasses import dataclass
from typing import Literal

from parsers.core.quantities import GIGABYTE, SECONDS_IN, SHARE, SIZE

Pooling = Literal["sum", "mean", "max", "min"]

_PERCENTILE_POINT = re.compile(r"(_p\d+)_(?=\d)")  # as in p99_9

# What a name ends in to say its unit.
_SUFFIXES = {"s": "_s", "ms": "_ms", "µs": "_us", GIGABYTE: "_gb", "GB/s": "_gb_s", "dB": "_db", SHARE: "_frac"}


@dataclass(frozen=True)
class ColumnType:
    """How values are stored, and how a person reads them."""

    storage: Literal["text", "integer", "number", "boolean"]
    unit: str = ""
    look: Literal["plain", "label", "path", "symbol", "prose", "share", "size", "moment"] = "plain"

    @property
    def numeric(self) -> bool:
        return self.storage in ("integer", "number")

    @property
    def is_duration(self) -> bool:
        return self.unit in SECONDS_IN and self.look != "moment"

    @property
    def unit_is_in_cells(self) -> bool:
        """Whether each value is written in the unit that fits it."""
        return self.is_duration or self.unit in (SHARE, SIZE, GIGABYTE, "%")


TEXT = ColumnType("text")
PATH = ColumnType("text", look="path")  # folders common to all rows are left out on screen
SYMBOL = ColumnType("text", look="symbol")  # a C++ signature, shortened on screen
PROSE = ColumnType("text", look="prose")  # a sentence, cut at its end on screen
BOOLEAN = ColumnType("boolean")
INTEGER = ColumnType("integer", look="label")  # names a thing (a rank, a line, a dimension): no separators
COUNT = ColumnType("integer")
BYTES = ColumnType("integer", SIZE, "size")
NUMBER = ColumnType("number")
FRACTION = ColumnType("number", SHARE, "share")  # a percentage on screen
PERCENT = ColumnType("number", "%")
SECONDS = ColumnType("number", "s")
MILLISECONDS = ColumnType("number", "ms")
MICROSECONDS = ColumnType("number", "µs")
AT_SECOND = ColumnType("number", "s", "moment")  # a point in time, which needs more digits than a duration
AT_MILLISECOND = ColumnType("number", "ms", "moment")
GIGABYTES = ColumnType("number", GIGABYTE)
GB_PER_SECOND = ColumnType("number", "GB/s")
TFLOPS = ColumnType("number", "TFLOP/s")
DECIBELS = ColumnType("number", "dB")


@dataclass(frozen=True)
class Column:
    """One column of a view. A `*` in the name stands for a family whose members depend on data or options."""

    name: str
    type: ColumnType
    help: str
    key: bool = False  # the key columns identify a row within a run, and join two runs in a comparison
    worse: Literal["higher", "lower"] | None = None
    hidden: bool = False  # on screen only, until the user chooses it; exports have every column
    shown_after: str | None = None  # on screen only; in exports a new column comes last, so that no other moves
    keeps_nan: bool = False  # a NaN here was logged as such, and is not an unknown value
    order: tuple[str, ...] = ()  # for text that does not sort by the alphabet
    label: str = ""  # its heading, where its name's words would not do
    pooled: Pooling | None = None  # over a group of rows; by default, counts are summed and other quantities averaged
    repeats: str | None = None  # another column; where the two agree, this one is left off the screen
    minor: bool = False  # it gives way to the others on a narrow screen
    is_mixed: bool = False  # each row has another quantity in it, so that rows cannot be set against each other
    named_by: str | None = None  # for a mixed column, the one that says which quantity a row has
    threshold: float | None = None  # that a finding cites; charts draw it
    trend: str | None = None  # an undeclared column with a few values of a curve, for a sparkline

    @property
    def is_family(self) -> bool:
        return "*" in self.name

    @property
    def is_quantity(self) -> bool:
        """Whether it holds an amount, which a line's or a rank's number is not."""
        return self.type.numeric and not self.key and self.type.look != "label"

    @property
    def pooling(self) -> Pooling | None:
        if not self.is_quantity:
            return None
        return self.pooled or ("sum" if self.type == COUNT else "mean")

    @property
    def is_share_of_total(self) -> bool:
        """Whether it only restates another column, as shares that add up to 1."""
        return self.type.unit == SHARE and self.pooled == "sum"

    @property
    def words(self) -> str:
        """`busy compute` for `busy_compute_ms`."""
        name = self.name.removesuffix(_SUFFIXES.get(self.type.unit, ""))
        return self.label or _PERCENTILE_POINT.sub(r"\1.", name).replace("_", " ")

    @property
    def title(self) -> str:
        """Its words, and its unit unless each value comes with one."""
        if self.type.unit_is_in_cells or not self.type.unit:
            return self.words
        return f"{self.words.removesuffix('tflops').strip()} {self.type.unit}".strip()


RUN = Column("run", PATH, "The file that the row comes from; for traces and tensors, the folder; for hangs, the job.")
LINE = Column("line", INTEGER, "Line of the log, counted from 1.")
