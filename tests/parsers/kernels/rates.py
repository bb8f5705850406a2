"""How often the straggler verdict is right: python -m tests.parsers.kernels.rates [JOBS [FIRST_SEED]]"""

import sys
import tempfile
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from tests.parsers.kernels.simulator import CAUSES, hard_job
from tests.parsers.kernels.traces import findings

SEVERITIES = (0.02, 0.04, 0.08, 0.15, 0.3, 0.8)


def outcome(job, folder):
    found = findings(job.write(folder), "straggler")
    named = [finding for finding in found if finding.severity == "warning"]
    if job.fault is None:
        return "false alarm" if named else "silent"
    if any(finding.subject != str(job.culprit) for finding in named):
        return "wrong rank"
    if not named:
        return "noted" if any(finding.subject == str(job.culprit) for finding in found) else "missed"
    return "right" if CAUSES[job.fault] in named[0].message else "wrong cause"


def row_of(job):
    if job.fault is None:
        return "healthy"
    low, high = next(pair for pair in pairwise(SEVERITIES) if job.severity <= pair[1])
    return f"{low:4.0%} to {high:.0%}"


def columns_of(job):
    """The steps that have the fault and, for a fault in all of them, how far apart ranks leave a collective."""
    if job.fault and job.faulty_steps < 1:
        return f"{job.faulty_steps:.0%} of steps"
    return f"all steps, {job.leaving_apart:3} µs apart"


def main(jobs=3000, first_seed=700_000):
    counts = defaultdict(Counter)
    for job in map(hard_job, range(first_seed, first_seed + jobs)):
        with tempfile.TemporaryDirectory() as folder:
            result = outcome(job, Path(folder))
        counts[row_of(job), columns_of(job)][result] += 1
        if result in ("false alarm", "wrong rank", "wrong cause"):
            print(result, job, flush=True)
    for (row, column), results in sorted(counts.items()):
        print(f"{row:14}{column:26}{results.total():5}  {dict(results)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
