"""Running the explorer in a real terminal, and leaving that terminal, and any piped job, as they were."""

import asyncio
import atexit
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from tui.explorer.pipe import Pipe
from tui.explorer.state.startup import Startup
from tui.text.escaping import escape_controls

_RICH_TERMINALS = r"256color|direct|kitty|ghostty|alacritty|wezterm|foot"
_RESTORE_SECONDS = 2.0  # after a signal, to put the terminal back as it was
_WORK_END_SECONDS = 0.5  # for cancelled work to end
# Reading and sorting run in threads; this is how long each may keep a key waiting at a time.
_THREAD_SWITCH_SECONDS = 0.001
_SIGNAL_EXIT_BASE = 128  # as in a shell, the exit code after a signal is this plus its number


def is_available() -> bool:
    """Whether the explorer can run. Textual draws on stderr, and reads keys from the controlling terminal."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        return False
    try:
        Path("/dev/tty").open("rb").close()
    except OSError:
        return os.isatty(0)
    return True


def fitting_theme(asked_for: str | None, ascii: bool) -> str:
    """The designed themes need colour, and by default 256 of them. COLORFGBG tells of a light background."""
    if "NO_COLOR" in os.environ:
        return "ansi"
    if asked_for:
        return asked_for
    has_many_colours = os.environ.get("COLORTERM") or re.search(_RICH_TERMINALS, os.environ.get("TERM", ""))
    if ascii or not has_many_colours:
        return "ansi"
    return "light" if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else "dark"


def take_keyboard() -> None:
    """Gives descriptor 0 back to the keyboard, if a pipe has it. Call this once each Pipe has its own copy."""
    if not os.isatty(0):
        with Path("/dev/tty").open("rb") as keyboard:
            os.dup2(keyboard.fileno(), 0)


def explore(startup: Startup, say: Callable[[str], None]) -> int:
    """Runs the explorer, and returns its exit code. `say` prints a message once the screen is gone."""
    from tui.explorer.app import GpulensApp

    app = GpulensApp(startup)
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    restored = threading.Event()

    def stop(signal_number: int) -> None:
        code = _SIGNAL_EXIT_BASE + signal_number
        app.exit(return_code=code)
        threading.Thread(target=_exit_unless_restored, args=(restored, code), daemon=True).start()

    async def run() -> None:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        await app.run_async(mouse=startup.mouse)

    asyncio.run(run())
    code = app.return_code or 0
    terminal_is_gone = code == _SIGNAL_EXIT_BASE + signal.SIGHUP
    if not terminal_is_gone:
        restored.set()
        _pass_pipes_on(startup.pipes, say)
    if _work_is_stuck():
        _exit_now(code)
    return code


def _exit_unless_restored(restored: threading.Event, code: int) -> None:
    # With the terminal gone, restoring it can block for ever.
    if not restored.wait(_RESTORE_SECONDS):
        _exit_now(code)


def _pass_pipes_on(pipes: Iterable[Pipe], say: Callable[[str], None]) -> None:
    for pipe in pipes:
        # The job's last lines, such as a traceback, would otherwise vanish with the screen.
        lines, end = pipe.last_lines()
        print(*map(escape_controls, lines), sep="\n", flush=True)
        if not pipe.has_ended:
            say(f"{pipe.shown_name} is still being written; passing the rest through")
        pipe.pass_on(end)


def _work_is_stuck() -> bool:
    """Waits briefly for our threads, and returns whether one still runs.

    Cancelled work ends within a chunk, but a thread inside NumPy or Arrow can crash a Python that is shutting down.
    """
    ours = [thread for thread in threading.enumerate() if thread.name in ("gpulens-session", "gpulens-work")]
    deadline = time.monotonic() + _WORK_END_SECONDS
    for thread in ours:
        thread.join(max(0, deadline - time.monotonic()))
    return any(thread.is_alive() for thread in ours)


def _exit_now(code: int) -> NoReturn:
    """Removes the temporary files, and exits without waiting for any thread."""
    atexit._run_exitfuncs()
    os._exit(code)
