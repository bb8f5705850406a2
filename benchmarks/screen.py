"""What a user waits for, measured on the real program in a pseudo-terminal of 120×40."""

import fcntl
import os
import re
import select
import statistics
import struct
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import GPULENS

PAGE_DOWN = "\x1b[6~"
_ROWS, _COLUMNS = 40, 120
_ESCAPE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_READ_BYTES = 1 << 16
_KEPT_BYTES = 4000  # of earlier output, since a text may arrive in two pieces
_PATIENCE_SECONDS = 60
_IDLE_SECONDS = 20
_HELP_REPEATS = 9


class Screen:
    def __init__(self, terminal, process):
        self.terminal = terminal
        self.process = process
        self.found = ""  # the text that was last waited for
        self.started = time.perf_counter()

    def has_output(self, within_seconds):
        readable, _, _ = select.select([self.terminal], [], [], within_seconds)
        return bool(readable)

    def read(self):
        return os.read(self.terminal, _READ_BYTES)

    def send(self, keys):
        os.write(self.terminal, keys.encode())

    def wait_for(self, pattern):
        """Waits until the text is drawn, and returns that moment."""
        drawn = b""
        found = None
        while not found:
            if not self.has_output(_PATIENCE_SECONDS):
                raise TimeoutError(pattern)
            drawn = drawn[-_KEPT_BYTES:] + self.read()
            found = re.search(pattern.encode(), _ESCAPE.sub(b"", drawn))
        self.found = found[0].decode()
        return time.perf_counter()

    def until_quiet(self, seconds):
        while self.has_output(seconds):
            self.read()

    def answer(self, keys, pattern):
        """Sends the keys, and returns the seconds until the text is drawn."""
        sent = time.perf_counter()
        self.send(keys)
        return self.wait_for(pattern) - sent

    def cpu_seconds(self):
        after_name = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2]
        user_ticks, system_ticks = map(int, after_name.split()[11:13])
        return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")


@contextmanager
def opened(bench, *arguments):
    """The explorer, started with an empty cache."""
    bench.empty_cache()
    our_end, its_end = os.openpty()
    fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("HHHH", _ROWS, _COLUMNS, 0, 0))
    environment = bench.environment | {"TERM": "xterm", "LC_ALL": "C.UTF-8"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    with subprocess.Popen([GPULENS, *arguments], env=environment, **streams) as process:
        screen = Screen(our_end, process)
        try:
            yield screen
        finally:
            process.terminate()
            while process.poll() is None:
                if screen.has_output(0.1):
                    screen.read()
    os.close(our_end)
    os.close(its_end)


def measurements(bench, kinds, repeats):
    """Yields what was measured, and the result."""
    help_seconds = statistics.median(bench.timed(GPULENS, "--help").seconds for _ in range(_HELP_REPEATS))
    yield "`--help`", f"{help_seconds:.2f} s"
    for kind in kinds:
        yield f"{kind}: first frame, first rows", _opening(bench, bench.workload(kind), repeats)
    million_rows = bench.workload("scales", 0.2)
    yield from _large_table(bench, million_rows)
    yield "following, idle", _idle_follow(bench, million_rows)
    yield from _many_jobs(bench)


def _opening(bench, path, repeats):
    first_frames, first_rows = [], []
    for _ in range(repeats):
        with opened(bench, path) as screen:
            first_frames.append(screen.wait_for("Overview") - screen.started)
            first_rows.append(screen.wait_for(r"row 1 of \d") - screen.started)
    return f"{statistics.median(first_frames):.2f} s, {statistics.median(first_rows):.2f} s"


def _many_jobs(bench):
    with opened(bench, bench.workload("jobs")) as screen:
        first, last = (screen.wait_for(rows) - screen.started for rows in (r"row 1 of \d", "row 1 of 2,000"))
    yield "2,000 jobs: the first, all", f"{first:.1f} s, {last:.1f} s"


def _large_table(bench, path):
    with opened(bench, path) as screen:
        screen.wait_for("row 1 of 300")
        screen.until_quiet(2)
        screen.answer("V", r"row 1 of [\d,]{7,}")
        screen.until_quiet(1)
        yield "a page of 1M rows", _paging(screen, 30)
        for name, keys_to_column in (("text", "l"), ("number", "l")):
            screen.send(keys_to_column)
            screen.until_quiet(1)
            seconds = screen.answer("]", "(layer|scale)▼")
            yield f"sorting 1M rows by {name}", f"{seconds:.2f} s"
        for kind in ("kernels", "training"):
            screen.until_quiet(2)
            screen.answer("o", "Open")
            screen.answer(f"{bench.workload(kind)}\r", "Reading")
            yield f"a page of 1M rows, while {kind} loads", _paging(screen, 10)


def _paging(screen, pages):
    """Times Page Down, until the status line shows another row."""
    answers = []
    screen.answer("gjj", "row 3 of")
    for _ in range(pages):
        another_row = rf"(?!{screen.found})row [\d,]+ of"
        answers.append(screen.answer(PAGE_DOWN, another_row))
        time.sleep(0.1)
        screen.until_quiet(0)
    return f"median {statistics.median(answers) * 1000:.0f} ms, worst {max(answers) * 1000:.0f} ms"


def _idle_follow(bench, path):
    with opened(bench, "--follow", path) as screen:
        screen.wait_for("row 1 of 300")
        screen.until_quiet(3)
        before = screen.cpu_seconds()
        output = "output" if screen.has_output(_IDLE_SECONDS) else "no output"
        share_of_core = (screen.cpu_seconds() - before) / _IDLE_SECONDS
    return f"{share_of_core:.1%} of a core, {output}"
