"""The subject that shows a log's own lines, and searching in it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from parsers.core.model.columns import LINE, PROSE, Column
from parsers.core.model.findings import SourceLine
from parsers.core.model.registry import home_tab
from parsers.core.model.views import Row, View
from parsers.core.tables.data import Data
from parsers.core.tables.excerpt import excerpt, lines_matching
from parsers.core.tables.query import Query
from parsers.core.tables.table import Table, table_of
from parsers.core.tables.workspace import Workspace
from tui.explorer.state.session import Session
from tui.explorer.state.subjects import Subject
from tui.text.shell import command_line

TEXT_COLUMN = "text"


@dataclass(frozen=True)
class LogLines(Subject):
    around: SourceLine
    origin: str  # the tab that it was opened from

    @property
    def kind(self) -> str:
        return self.origin

    @cached_property
    def view(self) -> View:
        return View(
            "lines",
            "The log as it stands, without colour codes.",
            rows=lambda data: _last_excerpt(data, self.around),
            columns=(replace(LINE, key=True), Column(TEXT_COLUMN, PROSE, "The line's text.")),
            title=f"{self.around.file.rpartition('/')[2]}:{self.around.line}",
            empty="The file has no such lines any more.",
        )

    def whole(self, workspace: Workspace, query: Query) -> Table:
        # Only the home tab has every file, including those that no kind could read.
        home = home_tab().kind
        return replace(table_of(home, self.view, self.view.rows(workspace.data(home))), name="lines")

    def behind(self, row: Row) -> SourceLine | None:
        return None if row["is_whole"] else SourceLine(self.around.file, row["line"])

    def caution(self, workspace: Workspace) -> str:
        frame = self.whole(workspace, Query()).frame
        if frame["is_whole"].all():
            return ""
        first, last = frame["line"].iloc[[0, -1]]
        return f"These are lines {first:,} to {last:,} of a longer log. Enter reads on around the cursor."

    def command(self, session: Session, flags: list[str], rows: Table) -> str:
        sources = (result.source for result in session.workspace.all_results)
        path = next((source.path for source in sources if source.name == self.around.file), self.around.file)
        return command_line(["less", "-RN", f"+{self.around.line}g", path])


@lru_cache(1)  # a log may be large, so only one is kept
def _last_excerpt(data: Data, around: SourceLine) -> pd.DataFrame:
    return excerpt(data, around.file, around.line)


def search_pattern(text: str) -> re.Pattern[str]:
    """A regular expression or, if it is none, the text itself. Case matters only if it has a capital."""
    flags = re.IGNORECASE if text == text.lower() else re.NOFLAG
    try:
        return re.compile(text, flags)
    except re.error:
        return re.compile(re.escape(text), flags)


def next_match(table: Table, pattern: re.Pattern[str], start: int, step: int) -> tuple[int, int, int] | None:
    """The first matching row from `start` on, going round at the end; which match that is; and how many there are."""
    rows = lines_matching(table.frame[TEXT_COLUMN], pattern)
    if not len(rows):
        return None
    number = int(np.searchsorted(rows, start) if step > 0 else np.searchsorted(rows, start, "right") - 1) % len(rows)
    return int(rows[number]), number + 1, len(rows)
