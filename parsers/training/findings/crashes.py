"""`crash`: why the job died."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.findings import Finding, Severity, SourceLine
from parsers.core.model.views import Row
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.training.analysis.curves import Curve
from parsers.training.analysis.endings import Ending, endings, without_traceback_headers
from parsers.training.analysis.logs import Log
from parsers.training.records import Cause

_ADVICE = {
    Cause.OUT_OF_MEMORY: "Lower the micro-batch size, recompute activations, or shard further.",
    Cause.HOST_OUT_OF_MEMORY: "Ask for more memory, or use fewer data loader workers.",
    Cause.CUDA: "Rerun with CUDA_LAUNCH_BLOCKING=1 for the true place, and look for Xid errors in the node's dmesg.",
    Cause.EXCEPTION: "The traceback is just above that line.",
    Cause.SIGNAL: "The lines around it may name the library.",
    Cause.NCCL_TIMEOUT: "A rank that times out was waiting for another: look for the one that does not complain.",
    Cause.NCCL: "Another rank may have died first; if none did, rerun with NCCL_DEBUG=INFO.",
    Cause.TRACEBACK: "The log does not show which exception it was.",
    Cause.EXIT: "This log does not show the cause: look in that rank's own output.",
    Cause.CANCELLED: "It was stopped from outside.",
}
_LONGEST_QUOTE = 140


def crashes(log: Log) -> Iterator[Finding]:
    """A finding for each attempt that died, the last one first. All faults that were survived share one `info`."""
    *earlier, last = endings(log)
    for ending in (last, *earlier):
        if ending.root_cause:
            yield _death(log, ending, ending.root_cause, relaunched=ending is not last)
    survived = [ending.survived for ending in (*earlier, last) if len(ending.survived)]
    if survived:
        faults = pd.concat(survived)
        errors = without_traceback_headers(faults)
        yield _finding("info", log, errors if len(errors) else faults, "Training went on after it.")


def _death(log: Log, ending: Ending, cause: Cause, relaunched: bool) -> Finding:
    if ending.declared:
        severity: Severity = "info" if cause in (Cause.EXIT, Cause.CANCELLED) else "warning"
        return _finding(severity, log, ending.fatal, "Training had ended by then: check that its result was saved.")
    severity = "warning" if cause == Cause.CANCELLED else "error"
    advice = _ADVICE[cause]
    if relaunched:
        advice = f"The job was launched again. {advice}"
    return _finding(severity, log, ending.fatal, advice)


def _finding(severity: Severity, log: Log, faults: pd.DataFrame, advice: str) -> Finding:
    """Reports the first of the faults."""
    fault = next(rows_in(faults))
    cause, line = fault["name"], fault["line"]
    what = cause[0].upper() + cause[1:]
    who = _on_ranks(fault, faults)
    when = _after_step(log.main_curve, line)
    message = f'{what}{who} at line {line}{when}: "{_shortened(fault["text"])}" {advice}'
    return Finding(severity, log.run, "crash", cause, message, SourceLine(log.run, line), title=f"{what}{who}")


def _on_ranks(fault: Row, faults: pd.DataFrame) -> str:
    """` on rank 3 and 2 others`, counting the ranks with the same cause. Empty if the rank is unknown."""
    if fault["rank"] is None:
        return ""
    same_cause = faults[faults["name"] == fault["name"]]
    others = same_cause["rank"].nunique() - 1
    if others:
        return f" on rank {fault['rank']} and {counted(others, 'other')}"
    return f" on rank {fault['rank']}"


def _after_step(main: Curve | None, line: int) -> str:
    """`, after step 120`. Empty if no step comes before the line."""
    if not main:
        return ""
    points_before = int(np.searchsorted(main.line, line))
    return f", after {main.place(points_before - 1)}" if points_before else ""


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_QUOTE:
        return text
    whole_words, _, _ = text[:_LONGEST_QUOTE].rpartition(" ")
    return f"{whole_words} ..."
