"""`mlperf_score`: the score of a folder of results, or why it has none."""

from collections.abc import Iterator
from math import isnan

from parsers.core.model.findings import Finding, Severity, rows_of
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.training.analysis.score import Score, scores


def mlperf_scores(data: Data) -> Iterator[Finding]:
    for score in data.derived(scores):
        severity: Severity = "warning" if score.too_many_failed else "info"
        slowest = max(score.seconds, key=lambda run: score.seconds[run])
        evidence = rows_of("training.runs", {"run": slowest})
        title = "No MLPerf score" if isnan(score.score_s) else f"MLPerf score: {score.score_s / 60:.4f} min"
        yield Finding(severity, slowest, "mlperf_score", score.folder, _message(score), evidence, title=title)


def _message(score: Score) -> str:
    runs = f"{counted(len(score.seconds), 'run')} of {score.benchmark or 'the benchmark'}"
    dropped = "the fastest and the slowest" if score.dropped == 1 else f"the {score.dropped} fastest and slowest"
    if score.too_many_failed:
        return f"No MLPerf score: {score.failed} of {runs} did not reach the target, and only {score.dropped} may."
    if isnan(score.score_s):
        return f"No MLPerf score: {runs} leave none once {dropped} are dropped."
    result = f"{score.score_s / 60:.4f} min ({score.score_s:.3f} s)"
    message = f"MLPerf score: {result}, the mean of {runs} without {dropped}."
    if score.failed:
        message += f" {counted(score.failed, 'run')} failed, and so counted as slowest."
    return message
