"""Running the explorer in a real terminal, and leaving that terminal, and any piped job, as they were."""

import asyncio
import atexit
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from tui.explorer.state.startup import Startup
from tui.text.escaping import escape_controls

_GRACE_SECONDS = 2.0


def is_available() -> bool:
    """Textual draws on stderr, and reads keys from the controlling terminal."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        return False
    try:
        Path("/dev/tty").open("rb").close()
    except OSError:
        return os.isatty(0)
    return True


def take_keyboard() -> None:
    """Piped input has taken descriptor 0. Call this once each Pipe has its own copy."""
    if not os.isatty(0):
        with Path("/dev/tty").open("rb") as keyboard:
            os.dup2(keyboard.fileno(), 0)


def explore(startup: Startup) -> int:
    from tui.explorer.app import GpulensApp

    app = GpulensApp(startup)
    # Reading and sorting run in threads; this is how long each may keep a key waiting at a time.
    sys.setswitchinterval(0.001)

    restored = threading.Event()

    def stop(number: int) -> None:
        app.exit(return_code=128 + number)
        # With the terminal gone, restoring it can block for ever.
        threading.Thread(target=lambda: restored.wait(_GRACE_SECONDS) or _exit_now(128 + number), daemon=True).start()

    async def run() -> None:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        # Without mouse reports, the terminal's own selection can copy a path or an scp line.
        await app.run_async(mouse=False)

    asyncio.run(run())
    code = app.return_code or 0
    if code != 128 + signal.SIGHUP:
        restored.set()
        _pass_pipes_on(startup)
    if _work_is_stuck():
        _exit_now(code)
    return code


def _pass_pipes_on(startup: Startup) -> None:
    for pipe in startup.pipes:
        # The job's last words, such as a traceback, would otherwise vanish with the screen.
        print(*map(escape_controls, pipe.last_lines()), sep="\n", flush=True)
        if pipe.is_alive():
            print(f"gpulens: {pipe.shown_name} is still being written; passing the rest through", file=sys.stderr)
            pipe.pass_on()


def _work_is_stuck() -> bool:
    """Cancelled work ends within a chunk, but a thread inside NumPy or Arrow can crash a shutting-down Python."""
    ours = [thread for thread in threading.enumerate() if thread.name in ("gpulens-session", "gpulens-work")]
    deadline = time.monotonic() + 0.5
    for thread in ours:
        thread.join(max(0, deadline - time.monotonic()))
    return any(thread.is_alive() for thread in ours)


def _exit_now(code: int) -> NoReturn:
    atexit._run_exitfuncs()
    os._exit(code)
