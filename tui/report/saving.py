"""Choosing a report's format, and writing it from the screen."""

from collections.abc import Callable, Sequence
from pathlib import Path

from parsers.core.errors import GpulensError
from parsers.core.tables.workspace import Workspace
from tui.export.atomic import write_file
from tui.export.names import typed_path, unused_name
from tui.export.saving import scp_line
from tui.report.contents import Report, ReportPart, report_of
from tui.report.markdown import as_markdown
from tui.report.page import as_html

_WRITERS = {"html": as_html, "htm": as_html, "md": as_markdown, "markdown": as_markdown}


def writer_for(path: Path | None, format_name: str | None = None) -> Callable[[Report], bytes]:
    """By the format's name, or else the file's extension, or else Markdown."""
    name = (format_name or (path.suffix[1:] if path else "") or "md").lower()
    if name not in _WRITERS:
        raise GpulensError(f"a report is html or md, and not {name}")
    return lambda report: _WRITERS[name](report).encode(errors="backslashreplace")


def fresh_report_path() -> Path:
    return unused_name("report", ".html")


def report_destination(typed: str) -> Path:
    """Raises GpulensError for a name whose extension is no report's."""
    path = typed_path(typed)
    if path.is_dir():
        path /= fresh_report_path()
    writer_for(path)
    return path


def save_report(workspace: Workspace, pins: Sequence[ReportPart], path: Path) -> str:
    """Writes the file, and returns what to tell the user. It never replaces a file."""
    write_file(path.absolute(), [writer_for(path)(report_of(workspace, pins))], replace=False)
    return f"Wrote the report to {path.absolute()}\n{scp_line(path.absolute())}"
