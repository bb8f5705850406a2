"""How often the straggler verdict is right: python -m tests.parsers.kernels.rates [JOBS [FIRST_SEED]]"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.parsers.kernels.simulator import CAUSES, random_job
from tests.parsers.kernels.traces import findings


def outcome(job, folder):
    named = [finding for finding in findings(job.write(folder), "straggler") if finding.severity == "warning"]
    if job.fault is None:
        return "false alarm" if named else "silent"
    if any(finding.subject != str(job.culprit) for finding in named):
        return "wrong rank"
    if not named:
        return "missed"
    return "right" if CAUSES[job.fault] in named[0].message else "wrong cause"


def main(jobs=500, first_seed=500_000):
    counts = Counter()
    for job in map(random_job, range(first_seed, first_seed + jobs)):
        with tempfile.TemporaryDirectory() as folder:
            result = outcome(job, Path(folder))
        counts[job.fault or "healthy", result] += 1
        if result not in ("right", "silent"):
            print(result, job)
    for (fault, result), count in sorted(counts.items()):
        print(f"{fault:12}{result:12}{count:5}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
