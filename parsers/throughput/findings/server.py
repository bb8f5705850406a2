"""Why requests wait in a server: for the KV cache, or for something else."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from parsers.core.model.findings import Finding, Severity, rows_of
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.throughput.analysis.server import server_lines

FULL_CACHE = 0.95
_ROOMY_CACHE = 0.5
_LONG_QUEUE = 10  # requests
_FEWEST_LINES = 3  # one line's queue may be a burst of arrivals


def findings(data: Data) -> Iterator[Finding]:
    """One for each log: that of its first engine with a full cache, or else with a queue."""
    for _, log in data.derived(server_lines).groupby("run", sort=False):
        engines = [lines for _, lines in log.groupby("engine")]
        found = list(filter(None, map(_full_cache, engines))) or list(filter(None, map(_queue, engines)))
        if found and len(engines) > 1:
            extent = f"That is {found[0].subject}; it holds for {len(found)} of {len(engines)} engines."
            yield replace(found[0], message=f"{found[0].message} {extent}")
        else:
            yield from found


def _full_cache(lines: pd.DataFrame) -> Finding | None:
    blocked = lines[(lines["waiting"].fillna(0) > 0) & (lines["cache_frac"] >= FULL_CACHE)]
    preempted = int(lines["preemptions"].sum())
    if not preempted and len(blocked) < _FEWEST_LINES:
        return None
    signs = (
        [f"requests wait while it is full in {len(blocked):,} of {counted(len(lines), 'line')}"] if len(blocked) else []
    )
    if preempted:
        signs.append(f"there were {counted(preempted, 'preemption')}" if preempted > 1 else "a request was preempted")
    message = (
        f"The KV cache limits the server: {', and '.join(signs)}. Give it more memory, quantise it, "
        "or run fewer or shorter sequences at once."
    )
    first = (blocked if len(blocked) else lines[lines["preemptions"] > 0]).iloc[0]
    return _at(first, "kv_cache", message, "The KV cache is full")


def _queue(lines: pd.DataFrame) -> Finding | None:
    queued = lines[(lines["waiting"].fillna(0) >= _LONG_QUEUE)]
    if len(queued) < _FEWEST_LINES or not queued["cache_frac"].max() < _ROOMY_CACHE:
        return None
    longest = queued.nlargest(1, "waiting").iloc[0]
    message = (
        f"Up to {longest['waiting']:,} requests wait, in {len(queued):,} of {counted(len(lines), 'line')}, "
        f"while at most {queued['cache_frac'].max():.1%} of the KV cache is in use. "
        "The limit is the batch size or prefill, not memory."
    )
    return _at(longest, "queue", message, "Requests queue, though the cache has room")


def _at(line: "pd.Series[Any]", rule: str, message: str, title: str) -> Finding:
    evidence = rows_of("throughput.server", {"line": int(line["line"])}, run=line["run"])
    severity: Severity = "warning" if rule == "kv_cache" else "info"
    return Finding(severity, line["run"], rule, f"engine {line['engine']}", message, evidence, title=title)
