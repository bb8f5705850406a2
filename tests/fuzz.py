"""A mutation fuzzer for every reader: `python -m tests.fuzz [--inputs 100000] [--seed 0]`. Not part of CI.

Its corpus is the files that the parsers' tests write. It fails on a fault inside gpulens, on an input that takes
too long, and on one that needs too much memory, and keeps each such input.
"""

import argparse
import faulthandler
import gzip
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from parsers import GpulensError
from parsers.core.loading.files import INTERNAL_ERROR
from parsers.core.loading.loader import Loader
from parsers.core.loading.settings import LoadSettings
from parsers.core.model.registry import view_named
from parsers.core.readers.wandb_file import MAGIC, WandbEntries
from parsers.core.tables.charts import figures_of, first_focus
from parsers.core.tables.query import Query
from parsers.core.tables.workspace import Workspace
from parsers.training.readers.tensorboard.frames import Framing
from tui.charts import Controls, draw
from tui.demo.trackers.encoding import event_file, field, run_file
from tui.explorer.state.sheet import Sheet
from tui.export.formats import CSV, JSON
from tui.report.contents import report_of
from tui.report.markdown import as_markdown
from tui.report.page import as_html

SECONDS_EACH, MEMORY_BYTES, LARGEST_SEED = 20, 3 << 30, 40_000
NUMBERS = b'0 -1 nan inf -inf 1e308 1e-320 1e999 2147483648 9223372036854775808 null true "x" [] {} 0.5'.split()
TOKENS = [
    *NUMBERS,
    *(bytes([c]) for c in b'\0\r\n\t"\\,:|[]{}()\xff\x1b'),
    b"9" * 5000,
    b"[" * 5000,
    b" " * 5000,
    "٣é".encode(),
]


class TooSlow(BaseException):
    """Not an Exception, or the reading would catch it and go on."""


def read(path):
    loader = Loader([str(path)], LoadSettings(jobs=1, cache=False))
    loader.refresh()
    return loader.results


def corpus_in(folder):
    """By format, so that a format with few fixtures gets as many inputs as one with many."""
    by_format = defaultdict(dict)
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.is_symlink() and 0 < path.stat().st_size <= LARGEST_SEED:
            for result in read(path):
                if result.records:
                    by_format[result.format][path.read_bytes()] = path.name
    return {format: list(files.items()) for format, files in by_format.items()}


def mutated(data, other, chance):
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        at = chance.randrange(len(data) + 1)
        end = at + int(chance.expovariate(1 / 30))
        match chance.randrange(10):
            case 0:
                data = data[:at]
            case 1:
                data = data[:at] + data[end:]
            case 2:
                data = data[:end] + data[at:]
            case 3:
                data = data[:at] + other[chance.randrange(len(other)) :][:400] + data[at:]
            case 4:
                data = data[:at] + chance.choice(TOKENS) + data[at:]
            case 5 | 6:
                data = data[:at] + bytes([chance.randrange(256)]) + data[at + 1 :]
            case 7:
                lines = data.splitlines(keepends=True)
                data = b"".join(chance.sample(lines, len(lines)))
            case _:
                if number := re.compile(rb"\d+(\.\d+)?").search(data, at):
                    data = data[: number.start()] + chance.choice(NUMBERS) + data[number.end() :]
    return data


def mutated_within_a_record(data, other, chance):
    """With checksums that hold, or no mutation of a tracker's file would get past them."""
    if data.startswith(MAGIC):
        entries = WandbEntries().feed(data)
        records = [
            record.SerializeToString() if record else field(13, field(3, f"{line}\n")) for _, record, line in entries
        ]
        write = run_file
    else:
        records, write = Framing().feed(data).events, event_file
    if not records:
        return data
    at = chance.randrange(len(records))
    records[at] = mutated(records[at], other, chance)
    return write(records)


def exercise(path, with_views):
    results = read(path)
    for result in results:
        if INTERNAL_ERROR in result.detail or "not enough memory" in result.detail:
            raise AssertionError(result.detail)
    workspace = Workspace(results)
    for name in workspace.views() if with_views else ():
        kind, view = view_named(name)
        try:
            sheet = Sheet(workspace.whole(name, Query()), Query())
        except GpulensError:
            continue
        table = sheet.table
        b"".join([*CSV.encode(table), *JSON.encode(table)])
        for figure in figures_of(view, first_focus(workspace.data(kind.name), table)) if len(table) else ():
            draw(figure, 80, 10, Controls())
    if with_views:
        report = report_of(workspace)
        as_html(report)
        as_markdown(report)


def too_slow(*_):
    raise TooSlow


def fuzz(corpus, seeds, views_every, kept):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGALRM, too_slow)
    faulthandler.enable()
    faults = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            chance = random.Random(seed)
            (data, name), (other, _) = (chance.choice(corpus[format]) for format in chance.choices(sorted(corpus), k=2))
            has_checksums = name.endswith(".wandb") or "tfevents" in name
            data = (mutated_within_a_record if has_checksums and seed % 3 else mutated)(data, other, chance)
            if chance.random() < 0.05:
                data = mutated(gzip.compress(data, mtime=0), other, chance)
            (path := Path(scratch, name)).write_bytes(data)
            signal.alarm(SECONDS_EACH)
            try:
                exercise(path, with_views=seed % views_every == 0)
            except (Exception, TooSlow) as error:
                ours = [
                    f for f in traceback.extract_tb(error.__traceback__) if re.search("/(parsers|tui)/", f.filename)
                ]
                place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno} " if ours else ""
                fault = place + re.sub(r"\d+", "N", repr(error))[:160]
                if not faults[fault]:
                    (kept / str(seed)).mkdir(parents=True, exist_ok=True)
                    print(f"{shutil.copy(path, kept / str(seed))}: {fault}", flush=True)
                faults[fault] += 1
            signal.alarm(0)
            path.unlink()
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first input")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--views-every", type=int, default=25, help="also compute, export and draw every view")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "gpulens-fuzz"))
    settings = parser.parse_args()
    if not (fixtures := settings.work / "fixtures").exists():
        settings.work.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/parsers", f"--basetemp={fixtures}"], check=True)
    corpus = corpus_in(fixtures)
    print(
        f"{sum(map(len, corpus.values()))} fixtures of {len(corpus)} formats: {', '.join(sorted(corpus))}", flush=True
    )
    seeds = range(settings.seed, settings.seed + settings.inputs)
    with ProcessPoolExecutor(settings.jobs, get_context("spawn")) as pool:
        shares = [seeds[job :: settings.jobs] for job in range(settings.jobs)]
        jobs = [pool.submit(fuzz, corpus, share, settings.views_every, settings.work / "faults") for share in shares]
        faults = sum((job.result() for job in jobs), Counter())
    print(f"{settings.inputs:,} inputs, {faults.total()} faults of {len(faults)} kinds")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
