"""Times gpulens, and prints Markdown tables: `python -m benchmarks [PART…]`. Run it on an idle machine."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import following, screen
from benchmarks.processes import GPULENS, Bench

HERE = Path(__file__).parent
EXPORTS = {
    "scales": ["scales.layers"],
    "kernels": ["kernels.ranks"],
    "throughput": ["throughput.gemm", "--top", "10"],
    "training": ["training.metrics"],
    "megatron": ["training.metrics"],
    "trainer": ["training.metrics"],
    "jobs": ["overview.findings"],
    "events": ["training.metrics"],
    "tensors": ["tensors.stats"],
}


def median(timings):
    return statistics.median(timing.seconds for timing in timings)


def peak(timings):
    return f"{max(timing.megabytes for timing in timings):,.0f} MB"


def exports(bench, kinds, repeats):
    """Alternately, so that a machine that slows down slows both."""
    yield "`gpulens export`", "gpulens", "Baseline", "Baseline ÷ gpulens", "Peak memory", "Baseline's", "Reopening"
    for kind in kinds:
        path = bench.workload(kind)
        ours, again, theirs = [], [], []
        for _ in range(repeats):
            theirs.append(bench.timed(sys.executable, bench.scripts / "baselines.py", kind, path))
            ours.append(bench.cold("export", *EXPORTS[kind], path))
            again.append(bench.timed(GPULENS, "export", *EXPORTS[kind], path))
        times = (f"{median(timings):.2f} s" for timings in (ours, theirs))
        ratio = f"{median(theirs) / median(ours):.2f}"
        yield (
            f"`{' '.join(EXPORTS[kind])}` of {kind}",
            *times,
            ratio,
            peak(ours),
            peak(theirs),
            f"{median(again):.2f} s",
        )


def growth(bench, kinds, repeats):
    yield "Workload", "Once", "Ten times", "Ratio", "Peak memory at ten times"
    for kind in kinds:
        paths = [bench.workload(kind, scale) for scale in (1, 10)]
        small, large = ([bench.cold("export", *EXPORTS[kind], path) for _ in range(repeats)] for path in paths)
        yield (
            kind,
            f"{median(small):.2f} s",
            f"{median(large):.1f} s",
            f"{median(large) / median(small):.1f}",
            peak(large),
        )


def jobs(bench, kinds, repeats):
    yield "`gpulens check` of", "Time", "Peak memory", "Verdict"
    names = {
        "one-trace": "one trace of 2 GB",
        "many-ranks": "1,024 ranks of 1 MB",
        "collectives": "1,024 ranks of 4,800 kernels",
        "launched-collectives": "the same with launches and usual arguments, gzipped",
    }
    for kind, name in names.items():
        timings = [bench.cold("check", bench.workload(kind, scripts=HERE)) for _ in range(repeats)]
        yield name, f"{median(timings):.1f} s", peak(timings), timings[0].output.partition(" arrives")[0].strip()[:60]


def others(bench, kinds, repeats):
    yield "`gpulens check` of", "Once", "Ten times", "Ratio", "Peak memory", "Reopening ten times"
    names = {
        "clutter": "5,000 unrelated files",
        "tar": "a tar of 5,000 images",
        "checkpoint": "a checkpoint of 5,000 tensors",
        "bars": "46 MB of progress bars",
    }
    for kind, name in names.items():
        paths = [bench.workload(kind, scale, scripts=HERE) for scale in (1, 10)]
        small, large = ([bench.cold("check", path) for _ in range(repeats)] for path in paths)
        again = bench.timed(GPULENS, "check", paths[1])
        times = (f"{median(timings):.2f} s" for timings in (small, large))
        yield name, *times, f"{median(large) / median(small):.1f}", peak(large), f"{again.seconds:.2f} s"


def follow(bench, kinds, repeats):
    yield "Following 100 logs", "Median", "Worst"
    milliseconds = [1000 * seconds for seconds in following.seconds_for_new_lines(bench.workload("jobs", 0.05))]
    yield "a new line, to new tables", f"{statistics.median(milliseconds):.0f} ms", f"{max(milliseconds):.0f} ms"


def hang(bench, kinds, repeats):
    yield "`gpulens export hangs.ranks` of", "Time", "Peak memory", "First row"
    path = bench.workload("dumps", scripts=HERE)
    timings = [bench.cold("export", "hangs.ranks", path, "--columns", "rank,state") for _ in range(repeats)]
    yield "1,024 dumps of 2,000 entries", f"{median(timings):.1f} s", peak(timings), timings[0].output.splitlines()[1]


def on_screen(bench, kinds, repeats):
    yield "On screen", "Measured"
    yield from screen.measurements(bench, kinds, repeats)


PARTS = {
    "exports": exports,
    "growth": growth,
    "jobs": jobs,
    "others": others,
    "follow": follow,
    "hang": hang,
    "screen": on_screen,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default exports")
parser.add_argument("--kind", action="append", choices=EXPORTS)
parser.add_argument("--repeats", type=int, default=5)
parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "gpulens-bench"), help="keeps the inputs")
parser.add_argument("--scripts", type=Path, default=HERE, help="a folder with another workloads.py and baselines.py")
asked = parser.parse_args()
for part in asked.parts or ["exports"]:
    rows = PARTS[part](Bench(asked.work, asked.scripts.resolve()), asked.kind or list(EXPORTS), asked.repeats)
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)
    print()
