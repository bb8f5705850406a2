"""Judges the jobs that have been read while workers read the others, since this process would only wait."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from parsers.core.loading.loader import Loader
from parsers.core.loading.tasks import Readings

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace

# Each round sorts all files into jobs again, so it waits for this many new logs, and for this share of all so far.
_FEWEST_NEW_LOGS = 100
_LEAST_NEW_SHARE = 0.25


class EarlyJudge:
    def __init__(self, loader: Loader, options: Mapping[str, str]) -> None:
        self.workspace: Workspace | None = None  # has what was judged, for the final one to take over
        self._loader = loader
        self._options = options
        self._logs = 0
        self._next_round_at = _FEWEST_NEW_LOGS

    def take(self, readings: Readings) -> None:
        self._logs += sum(any(result.readable for result in report.results) for _, report in readings)
        if self._logs >= self._next_round_at:
            self._next_round_at += max(_FEWEST_NEW_LOGS, int(_LEAST_NEW_SHARE * self._logs))
            self._judge()

    def _judge(self) -> None:
        from parsers.core.tables.judging import judge_early
        from parsers.core.tables.workspace import Workspace

        cached = self._loader.cached_judgements()
        self.workspace = Workspace(self._loader.results, self._options, self.workspace, judgements=cached)
        for kind in self.workspace.kinds:
            judge_early(self.workspace.data(kind), but=self.workspace.unfinished_jobs)
