"""The MLPerf score of a folder of `result_N.txt` files."""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import inf, isfinite, nan
from posixpath import basename
from statistics import fmean

from parsers.core.tables.data import Data, folder_of
from parsers.training.analysis.blocks import run_time
from parsers.training.analysis.endings import endings
from parsers.training.analysis.logs import Log, logs_by_run
from parsers.training.records import Outcome

_RESULT_FILE = re.compile(r"result_\d+\b")
_LEAST_RESULTS = 3  # so that one is left when the fastest and the slowest are dropped
_DROPPED_AT_EACH_END = {"unet3d": 4}  # for other benchmarks, one


@dataclass(frozen=True)
class Score:
    folder: str
    benchmark: str | None
    seconds: dict[str, float]  # of each run; infinite for one that failed

    @property
    def dropped(self) -> int:
        """How many of the fastest runs do not count, and how many of the slowest."""
        return _DROPPED_AT_EACH_END.get(self.benchmark or "", 1)

    @property
    def failed(self) -> int:
        return sum(not isfinite(seconds) for seconds in self.seconds.values())

    @property
    def too_many_failed(self) -> bool:
        """A failed run counts as the slowest, so more of them than are dropped leave no score."""
        return self.failed > self.dropped

    @property
    def score_s(self) -> float:
        """The mean time of the runs that are not dropped; NaN if there is no score."""
        kept = sorted(self.seconds.values())[self.dropped : -self.dropped]
        if not kept or self.too_many_failed:
            return nan
        return fmean(kept)


def scores(data: Data) -> list[Score]:
    by_folder: dict[str, list[Log]] = defaultdict(list)
    for run in dict.fromkeys(data.runs.values()):
        if _RESULT_FILE.match(basename(run)):
            log = data.derived(logs_by_run)[run]
            if log.traits.is_mlperf:
                by_folder[folder_of(run)].append(log)
    return [_score(folder, logs) for folder, logs in by_folder.items() if len(logs) >= _LEAST_RESULTS]


def _score(folder: str, logs: list[Log]) -> Score:
    seconds = {log.run: _time_to_target(log) for log in logs}
    return Score(folder, _benchmark(logs), seconds)


def _benchmark(logs: list[Log]) -> str | None:
    for log in logs:
        if benchmark := log.setting("submission_benchmark"):
            return benchmark
    return None


def _time_to_target(log: Log) -> float:
    seconds = run_time(log)
    reached_target = isfinite(seconds) and _outcome(log) == Outcome.SUCCESS
    return seconds if reached_target else inf


def _outcome(log: Log) -> Outcome | None:
    *_, last = endings(log)
    return last.outcome
