"""The MLPerf score of a folder of `result_N.txt` files."""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import inf, isfinite, nan
from pathlib import PurePath
from statistics import fmean

from parsers.core.tables.data import Data, folder_of
from parsers.training.analysis.blocks import run_time
from parsers.training.analysis.endings import status
from parsers.training.analysis.logs import Log, all_logs
from parsers.training.records import Outcome

_RESULT_FILE = re.compile(r"result_\d+\b")
_DROPPED_AT_EACH_END = {"unet3d": 4}


@dataclass(frozen=True)
class Score:
    folder: str
    benchmark: str | None
    seconds: dict[str, float]  # of each run; infinite for one that failed

    @property
    def dropped(self) -> int:
        return _DROPPED_AT_EACH_END.get(self.benchmark or "", 1)

    @property
    def failed(self) -> int:
        return sum(not isfinite(seconds) for seconds in self.seconds.values())

    @property
    def score_s(self) -> float:
        """A failed run counts as the slowest, so more of them than are dropped leave no score."""
        counted = sorted(self.seconds.values())[self.dropped : -self.dropped]
        return fmean(counted) if counted and self.failed <= self.dropped else nan


def scores(data: Data) -> list[Score]:
    results: dict[str, list[Log]] = defaultdict(list)
    for log in all_logs(data):
        if _RESULT_FILE.match(PurePath(log.run).name) and re.search("MLPerf|MLLOG", log.format):
            results[folder_of(log.run)].append(log)
    return [
        Score(folder, _benchmark(logs), {log.run: _time_to_target(log) for log in logs})
        for folder, logs in results.items()
        if len(logs) >= 3
    ]


def _benchmark(logs: list[Log]) -> str | None:
    return next(filter(None, (log.setting("submission_benchmark") for log in logs)), None)


def _time_to_target(log: Log) -> float:
    seconds = run_time(log)
    return seconds if isfinite(seconds) and status(log) == Outcome.SUCCESS else inf
