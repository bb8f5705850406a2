"""The real program, in a pseudo-terminal."""

import fcntl
import os
import select
import shlex
import signal
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import pyte
import pytest

from tests.logs import scale_log

GPULENS = shlex.join([sys.executable, "-m", "tui"])
LEAVE_ALTERNATE_SCREEN, SHOW_CURSOR = b"\x1b[?1049l", b"\x1b[?25h"


class Terminal:
    def __init__(self, command, folder, environment):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.screen, self.received = pyte.Screen(80, 24), b""
        self._stream = pyte.ByteStream(self.screen)
        settings = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "PYTHONPATH": str(Path(__file__).parents[2])}
        self.process = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=os.environ | settings | environment,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def read(self, seconds=0.05):
        data = os.read(self.master, 1 << 16) if select.select([self.master], [], [], seconds)[0] else b""
        self.received += data
        self._stream.feed(data)
        return data

    def until(self, holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline, "\n".join(self.screen.display)
            self.read()

    def expect(self, text):
        self.until(lambda: text in "\n".join(self.screen.display))

    def send(self, keys):
        os.write(self.master, keys.encode())

    def ended(self):
        self.until(lambda: self.process.poll() is not None)
        while self.read():
            pass
        return self.process.returncode

    def assert_restored(self):
        assert termios.tcgetattr(self.slave) == self.modes
        assert self.received.rindex(LEAVE_ALTERNATE_SCREEN) > self.received.rindex(b"\x1b[?1049h")
        assert self.received.rindex(SHOW_CURSOR) > self.received.rindex(b"\x1b[?25l")


@pytest.fixture
def start(tmp_path, write):
    write(scale_log())
    terminals = []

    def start_terminal(command, **environment):
        terminals.append(Terminal(command, tmp_path, environment))
        return terminals[-1]

    yield start_terminal
    for terminal in terminals:
        with suppress(ProcessLookupError):
            os.killpg(terminal.process.pid, signal.SIGKILL)
        terminal.process.wait()
        for descriptor in (terminal.master, terminal.slave):
            with suppress(OSError):
                os.close(descriptor)


def test_open_sort_export_and_quit(start, tmp_path):
    terminal = start(f"exec {GPULENS} log.txt")
    terminal.expect("n 4 · p50")
    terminal.send("]e")
    terminal.expect("Wrote 3 rows")
    terminal.send("q")
    assert terminal.ended() == 0
    terminal.assert_restored()
    assert "blocks" not in "".join(terminal.screen.display)  # pyte, like GNU screen, has no alternate screen
    (exported,) = tmp_path.glob("gpulens-*.csv")
    assert exported.read_text().splitlines()[1].startswith("log.txt,blocks.2.ffn,nvfp4,dynamic,4,")


@pytest.mark.parametrize(
    ("end", "code"), [(lambda terminal: terminal.send("\x03"), 0), (lambda terminal: terminal.process.terminate(), 143)]
)
def test_ctrl_c_and_sigterm_restore_the_terminal(start, end, code):
    terminal = start(f"exec {GPULENS} log.txt")
    terminal.expect("row 1 of 3")
    terminal.send("/")
    terminal.expect("Filter")
    end(terminal)
    assert terminal.ended() == code
    terminal.assert_restored()


def test_an_internal_error_restores_the_terminal(start):
    sabotage = (
        "from tui.explorer.screens.explorer import Explorer; "
        "Explorer.show_help = lambda self: 1 / 0; import tui.__main__"
    )
    terminal = start("exec " + shlex.join([sys.executable, "-c", sabotage, "log.txt"]))
    terminal.expect("row 1 of 3")
    terminal.send("?")
    assert terminal.ended() != 0
    terminal.assert_restored()


def test_a_dropped_connection_leaves_no_process(start):
    terminal = start(f"exec {GPULENS} --follow log.txt")
    terminal.expect("row 1 of 3")
    os.close(terminal.master)
    terminal.master = -1
    assert terminal.process.wait(30) is not None
    with pytest.raises(ProcessLookupError):
        os.killpg(terminal.process.pid, 0)


def test_a_piped_job_is_followed_and_outlives_the_explorer(start, tmp_path):
    job = "cat log.txt; until [ -e go ]; do sleep 0.1; done; echo last words; touch survived"
    terminal = start(f"({job}) | {GPULENS} -")
    terminal.expect("following  row 1 of 3")
    terminal.send("j")
    terminal.expect("row 2 of 3")
    terminal.send("q")
    terminal.expect("passing the rest through")
    (tmp_path / "go").touch()
    assert terminal.ended() == 0
    assert terminal.received.endswith(b"last words\r\n")
    assert scale_log().splitlines()[-1].encode() in terminal.received.rpartition(LEAVE_ALTERNATE_SCREEN)[2]
    assert (tmp_path / "survived").exists()


WAITING_JOB = "cat log.txt; until [ -e go ]; do sleep 0.1; done; seq 30000; echo last words; touch survived"


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_piped_job_and_its_output_outlive_a_hang_up(start, tmp_path):
    (tmp_path / "scratch").mkdir()
    terminal = start(f"nohup sh -c '{WAITING_JOB}' 2>&1 </dev/null | {GPULENS} -", TMPDIR=str(tmp_path / "scratch"))
    terminal.expect("row 1 of 3")
    os.close(terminal.master)
    terminal.master = -1
    until(lambda: list(tmp_path.glob("gpulens-pipe-*.log")))
    (tmp_path / "go").touch()
    until(lambda: (tmp_path / "survived").exists() and not list((tmp_path / "scratch").iterdir()))
    (saved,) = tmp_path.glob("gpulens-pipe-*.log")
    assert saved.read_text() == scale_log() + "".join(f"{number}\n" for number in range(1, 30001)) + "last words\n"


def test_a_piped_job_outlives_a_killed_explorer(start, tmp_path):
    terminal = start(f"({WAITING_JOB}) | sh -c {shlex.quote(f'echo $$ >pid; exec {GPULENS} -')}; sleep 60")
    terminal.expect("row 1 of 3")
    pid = int((tmp_path / "pid").read_text())
    os.kill(pid, signal.SIGKILL)
    terminal.until(lambda: not Path(f"/proc/{pid}").exists())  # its files stay open until its last thread ends
    (tmp_path / "go").touch()
    terminal.until(lambda: b"last words" in terminal.received)


def test_a_full_temporary_folder_loses_nothing(start, tmp_path):
    terminal = start(f"({WAITING_JOB}) | (ulimit -f 40; exec {GPULENS} -)")
    terminal.expect("row 1 of 3")
    (tmp_path / "go").touch()
    terminal.expect("Press q to see the job's output")
    assert "following" not in "".join(terminal.screen.display)
    terminal.send("q")
    assert terminal.ended() == 0
    rest = "".join(f"{number}\r\n" for number in range(10000, 30001)) + "last words\r\n"
    assert terminal.received.endswith(rest.encode())


def test_a_command_that_cannot_keep_its_input_says_so_and_passes_it_on(start, tmp_path):
    (tmp_path / "go").touch()
    terminal = start(f"({WAITING_JOB}) | (ulimit -f 40; exec {GPULENS} check --fail-on warning -)")
    assert terminal.ended() == 1
    assert b"last words" in terminal.received
    terminal.expect("stdin is partial")


@pytest.mark.parametrize("command", ["check log.txt", "export scales log.txt", "show scales log.txt", "--help"])
def test_a_full_disk_on_stdout(start, command):
    terminal = start(f"exec {GPULENS} {command} >/dev/full")
    assert terminal.ended() == 2
    assert "".join(terminal.screen.display).strip() == "gpulens: cannot write to stdout: no space left on device"


def test_an_idle_follow_sends_nothing(start):
    terminal = start(f"exec {GPULENS} --follow log.txt")
    terminal.expect("n 4 · p50")
    terminal.until(lambda: not terminal.read(1.5))
    assert terminal.read(2.5) == b""


def test_without_colour_or_unicode_the_cursor_still_shows(start):
    terminal = start(f"exec {GPULENS} log.txt", NO_COLOR="1", LC_ALL="C")
    terminal.expect("n 4 . p50")
    cells = [cell for line in terminal.screen.buffer.values() for cell in line.values()]
    assert terminal.received.isascii()
    assert {cell.fg for cell in cells} == {cell.bg for cell in cells} == {"default"}
    assert [terminal.screen.buffer[y][5].reverse for y in (4, 5)] == [True, False]


@pytest.mark.parametrize("mistake", ["- --stpes 3", "- nosuch.log", "show scales.layres -"])
def test_a_mistake_in_the_command_does_not_kill_the_job(start, tmp_path, mistake):
    terminal = start(f"(seq 100000 && touch lived) | {GPULENS} {mistake} 2>said; echo code $?")
    terminal.expect("code 2")
    assert (tmp_path / "lived").exists()
    assert (tmp_path / "said").read_text().endswith("99999\n100000\n")


@pytest.mark.parametrize(
    ("term", "flags", "is_designed", "has_mouse"),
    [
        ("xterm-256color", "", True, True),
        ("xterm", "", False, True),
        ("xterm-256color", "--theme ansi --no-mouse", False, False),
    ],
)
def test_the_theme_suits_the_terminal(start, term, flags, is_designed, has_mouse):
    terminal = start(f"exec {GPULENS} log.txt {flags}", TERM=term, COLORTERM="")
    terminal.expect("n 4 · p50")
    assert (terminal.screen.buffer[10][0].bg != "default") == is_designed
    assert (b"\x1b[?1000h" in terminal.received) == has_mouse


def test_moving_the_cursor_sends_only_what_changed(start, write):
    write(scale_log(layers=40))
    terminal = start(f"exec {GPULENS} log.txt", TERM="xterm-256color")
    terminal.expect("n 4 · p50")
    terminal.send("pp")
    terminal.until(lambda: not terminal.read(1))
    before = len(terminal.received)
    terminal.send("j")
    terminal.expect("row 2 of 40")
    assert terminal.received[before:].count(b".ffn") == 2
