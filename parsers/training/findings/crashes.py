"""`crash`: why the job died."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parsers.core.model.findings import Finding, Severity, SourceLine
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.training.analysis.endings import Ending, endings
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
    *earlier, last = endings(log)
    for ending in (last, *earlier):
        if len(ending.fatal):
            yield _death(log, ending, relaunched=ending is not last)
    survived = [ending.survived for ending in (*earlier, last) if len(ending.survived)]
    if survived:
        faults = pd.concat(survived)
        # A traceback's last line says more than its first.
        telling = faults[faults["name"] != Cause.TRACEBACK]
        yield _finding("info", log, telling if len(telling) else faults, "Training went on after it.")


def _death(log: Log, ending: Ending, relaunched: bool) -> Finding:
    cause = Cause(ending.fatal["name"].iloc[0])
    if ending.declared:
        severity: Severity = "info" if cause in (Cause.EXIT, Cause.CANCELLED) else "warning"
        return _finding(severity, log, ending.fatal, "Training had ended by then: check that its result was saved.")
    severity = "warning" if cause == Cause.CANCELLED else "error"
    return _finding(severity, log, ending.fatal, "The job was launched again. " * relaunched + _ADVICE[cause])


def _finding(severity: Severity, log: Log, faults: pd.DataFrame, advice: str) -> Finding:
    fault = next(rows_in(faults))
    cause, text = fault["name"], fault["text"]
    others = faults.loc[faults["name"] == cause, "rank"].nunique() - 1
    who = (
        "" if fault["rank"] is None else f" on rank {fault['rank']}" + f" and {counted(others, 'other')}" * (others > 0)
    )
    steps_before = int(np.searchsorted(log.lead.line, fault["line"])) if log.lead else 0
    when = f", after {log.lead.place(steps_before - 1)}" if log.lead and steps_before else ""
    quote = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE].rpartition(' ')[0]} ..."
    message = f'{cause[0].upper()}{cause[1:]}{who} at line {fault["line"]}{when}: "{quote}" {advice}'
    return Finding(severity, log.run, "crash", cause, message, SourceLine(log.run, fault["line"]))
