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
_ESCAPE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


class Screen:
    def __init__(self, terminal, process):
        self.terminal, self.process = terminal, process
        self.found = ""
        self.started = time.perf_counter()

    def wait_for(self, pattern):
        """The moment at which the text is drawn."""
        drawn = b""
        while not (found := re.search(pattern.encode(), _ESCAPE.sub(b"", drawn))):
            if not select.select([self.terminal], [], [], 60)[0]:
                raise TimeoutError(pattern)
            drawn = drawn[-4000:] + os.read(self.terminal, 1 << 16)
        self.found = found[0].decode()
        return time.perf_counter()

    def until_quiet(self, seconds):
        while select.select([self.terminal], [], [], seconds)[0]:
            os.read(self.terminal, 1 << 16)

    def answer(self, keys, pattern):
        sent = time.perf_counter()
        os.write(self.terminal, keys.encode())
        return self.wait_for(pattern) - sent

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def opened(bench, *arguments):
    bench.empty_cache()
    terminal, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
    environment = bench.environment | {"TERM": "xterm", "LC_ALL": "C.UTF-8"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([GPULENS, *arguments], env=environment, **streams) as process:
        try:
            yield Screen(terminal, process)
        finally:
            process.terminate()
            while process.poll() is None:
                if select.select([terminal], [], [], 0.1)[0]:
                    os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(theirs)


def _pages(screen, count):
    """Each is answered when the status line shows a new row."""
    answers = []
    screen.answer("gjj", "row 3 of")
    for _ in range(count):
        answers.append(screen.answer(PAGE_DOWN, rf"(?!{screen.found})row [\d,]+ of"))
        time.sleep(0.1)
        screen.until_quiet(0)
    return f"median {statistics.median(answers) * 1000:.0f} ms, worst {max(answers) * 1000:.0f} ms"


def _opening(bench, path):
    with opened(bench, path) as screen:
        return [screen.wait_for(text) - screen.started for text in ("Overview", r"row 1 of \d")]


def measurements(bench, kinds, repeats):
    yield "`--help`", f"{statistics.median(bench.timed(GPULENS, '--help').seconds for _ in range(9)):.2f} s"
    for kind in kinds:
        openings = [_opening(bench, bench.workload(kind)) for _ in range(repeats)]
        frame, rows = map(statistics.median, zip(*openings, strict=True))
        yield f"{kind}: first frame, first rows", f"{frame:.2f} s, {rows:.2f} s"

    million = bench.workload("scales", 0.2)
    with opened(bench, million) as screen:
        screen.wait_for("row 1 of 300")
        screen.until_quiet(2)
        screen.answer("V", "row 1 of [\\d,]{7,}")
        screen.until_quiet(1)
        yield "a page of 1M rows", _pages(screen, 30)
        for name, moves in (("text", "lll"), ("number", "l")):
            os.write(screen.terminal, moves.encode())
            screen.until_quiet(1)
            yield f"sorting 1M rows by {name}", f"{screen.answer(']', '(layer|scale)▼'):.2f} s"
        for kind in ("kernels", "training"):
            screen.until_quiet(2)
            screen.answer("o", "Open")
            screen.answer(f"{bench.workload(kind)}\r", "Reading")
            yield f"a page of 1M rows, while {kind} loads", _pages(screen, 10)

    with opened(bench, "--follow", million) as screen:
        screen.wait_for("row 1 of 300")
        screen.until_quiet(3)
        before = screen.cpu_seconds()
        sent = select.select([screen.terminal], [], [], 20)[0]
        yield (
            "following, idle",
            f"{(screen.cpu_seconds() - before) / 20:.1%} of a core, {'output' if sent else 'no output'}",
        )
