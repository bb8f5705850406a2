"""Columns and their types."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ColumnType:
    """How values are stored, and how a person reads them."""

    storage: Literal["text", "integer", "number", "boolean"]
    unit: str = ""
    look: Literal["plain", "label", "path", "symbol", "prose", "share", "size"] = "plain"

    @property
    def numeric(self) -> bool:
        return self.storage in ("integer", "number")


TEXT = ColumnType("text")
PATH = ColumnType("text", look="path")  # folders common to all rows are left out on screen
SYMBOL = ColumnType("text", look="symbol")  # a C++ signature, shortened on screen
PROSE = ColumnType("text", look="prose")  # a sentence, cut at its end on screen
BOOLEAN = ColumnType("boolean")
INTEGER = ColumnType("integer", look="label")  # names a thing (a rank, a line, a dimension): no separators
COUNT = ColumnType("integer")
BYTES = ColumnType("integer", "bytes", "size")
NUMBER = ColumnType("number")
FRACTION = ColumnType("number", "0 to 1", "share")  # a percentage on screen
PERCENT = ColumnType("number", "%")
SECONDS = ColumnType("number", "s")
MILLISECONDS = ColumnType("number", "ms")
MICROSECONDS = ColumnType("number", "µs")
GIGABYTES = ColumnType("number", "GB")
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

    @property
    def is_family(self) -> bool:
        return "*" in self.name


RUN = Column("run", PATH, "The file that the row comes from; for kernel traces and tensor dumps, the folder.")
LINE = Column("line", INTEGER, "Line of the log, counted from 1.")
