"""The formats that a table can be written in, and choosing one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from parsers.core.errors import GpulensError
from parsers.core.model.views import SpecialExport
from parsers.core.tables.table import Table
from parsers.core.words import listed
from tui.export import encoders


@dataclass(frozen=True)
class ExportFormat:
    name: str
    suffix: str
    encode: Callable[[Table], Iterable[bytes]]
    count: Callable[[Table], int] = len  # of the rows that it writes


CSV = ExportFormat("csv", ".csv", encoders.as_csv)
JSON = ExportFormat("json", ".json", encoders.as_json)
MARKDOWN = ExportFormat("md", ".md", encoders.as_markdown)
PARQUET = ExportFormat("parquet", ".parquet", encoders.as_parquet)
# For the reports: its lines end as those of the replaced scripts do.
SCRIPT_CSV = ExportFormat("csv", ".csv", partial(encoders.as_csv, line_end="\n"))


def formats_for(specials: Iterable[SpecialExport] = ()) -> list[ExportFormat]:
    """The formats of every table, followed by a view's own."""
    return [CSV, JSON, MARKDOWN, PARQUET, *map(_special_format, specials)]


def choose_format(formats: list[ExportFormat], name: str | None, path: Path | None) -> ExportFormat:
    """The format with that name, or else the one for the file's extension, or else CSV."""
    if name:
        matching = [format for format in formats if format.name == name.lower()]
        problem = f"there is no format {name!r} here"
    else:
        suffix = path.suffix.lower() if path and path.suffix else CSV.suffix
        matching = [format for format in formats if format.suffix == suffix]
        problem = f"no format goes with {suffix}"
    if not matching:
        names = listed((format.name for format in formats), most=len(formats))
        raise GpulensError(f"{problem}. The formats are {names}; choose one with --as")
    return matching[0]


def _special_format(special: SpecialExport) -> ExportFormat:
    return ExportFormat(
        special.name,
        special.suffix,
        encode=lambda table: [special.encode(special.select(table.frame))],
        count=lambda table: len(special.select(table.frame)),
    )
