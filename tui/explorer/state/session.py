"""The open inputs. One thread reads them, reads them again on request, and polls them while following."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from parsers.core.errors import CancelledError
from parsers.core.loading.loader import Loader
from parsers.core.loading.previews import PreviewThrottle
from parsers.core.model.options import Option
from parsers.core.model.registry import checked_options
from parsers.core.tables.workspace import Workspace
from tui.explorer.state.startup import Startup
from tui.text.escaping import explained

POLL_SECONDS = 1.0
_LONGEST_PREVIEW_GAP_SECONDS = 3  # so that a large folder keeps filling in
# Seconds of rest after a poll, for each second of CPU that it took.
_REST_WHEN_IDLE = 100  # so that an idle follow stays near 1% of a core, however many files it watches
_REST_WHEN_GROWING = 2


class Session:
    def __init__(self, startup: Startup, on_change: Callable[[], object]) -> None:
        """`on_change` is called, from any thread, when there is a new workspace or the reading starts or stops."""
        self.startup = startup
        pipe_names = {pipe.path: pipe.shown_name for pipe in startup.pipes}
        self.loader = Loader(startup.paths, startup.settings, names=pipe_names)
        self.workspace = Workspace([], startup.options, only_jobs=startup.only_jobs)
        self.following = startup.follow or bool(startup.pipes)
        self.reading = True
        self.messages: list[str] = []  # for the user, oldest first
        self._on_change = on_change
        self._wake = threading.Event()
        self._lock = threading.Lock()
        self._open_pipes = list(startup.pipes)
        self._thread = threading.Thread(target=self._serve, name="gpulens-session", daemon=True)

    def start(self) -> None:
        self._wake.set()
        self._thread.start()

    def close(self) -> None:
        self.loader.monitor.cancel()
        self._wake.set()

    def reload(self) -> None:
        with self._lock:
            self.reading = True
            self._wake.set()
        self._on_change()

    def retry_and_reload(self) -> None:
        """Reloads, and also tries the files again that had failed."""
        self.loader.retry_failures = True
        self.reload()

    def open(self, path: str) -> None:
        self.loader.add(path)
        self.reload()

    def demand(self, kind: str) -> None:
        """Reads the kind's files that were only listed so far."""
        if self.loader.demand(kind):
            self.reload()

    def toggle_following(self) -> None:
        self.following = not self.following
        self.reload()

    def set_options(self, values: Mapping[str, str]) -> None:
        with self._lock:
            old = self.workspace
            options = checked_options(old.options | dict(values))
            self.workspace = Workspace(old.all_results, options, old, only_jobs=old.only_jobs)
        self._on_change()

    def show_only(self, jobs: Collection[str]) -> None:
        """No jobs stand for all."""
        with self._lock:
            old = self.workspace
            self.workspace = Workspace(old.all_results, old.options, old, only_jobs=jobs)
        self._on_change()

    def turn_dials(self, options: Iterable[Option[Any]], key: str) -> None:
        """Steps those of the options whose dial has this key."""
        for option in options:
            if option.dial and key in (option.dial.down, option.dial.up):
                value = option.value(self.workspace.options.get(option.name, option.default))
                self.set_options({option.name: f"{option.dial.turned(value, key):g}"})

    def take_messages(self) -> list[str]:
        return [self.messages.pop(0) for _ in range(len(self.messages))]

    def _serve(self) -> None:
        rest = POLL_SECONDS
        with suppress(CancelledError):
            while True:
                asked = self._wake.wait(rest if self.following else None)
                self._wake.clear()
                started = time.thread_time()
                changed = self._refresh(previews=asked)
                cpu_seconds = time.thread_time() - started
                rest_factor = _REST_WHEN_GROWING if changed else _REST_WHEN_IDLE
                rest = max(POLL_SECONDS, cpu_seconds * rest_factor)
                if changed or asked:
                    self._publish(done=True, changed=changed)

    def _refresh(self, previews: bool) -> bool:
        """Reads what is new, and returns whether anything changed."""
        ended = [pipe for pipe in self._open_pipes if pipe.has_ended or pipe.failure]
        for pipe in ended:
            self._open_pipes.remove(pipe)
            if pipe.failure:
                self.messages.append(f"Press q to see the job's output: {pipe.failure}.")
            else:
                self.messages.append(f"{pipe.shown_name} has ended.")
            self.following = self.startup.follow or bool(self._open_pipes)
        self.loader.growing = self.following
        self.loader.on_progress = self._previewer() if previews else None
        try:
            return self.loader.refresh() or bool(ended)
        except CancelledError:
            raise
        except Exception as error:  # the thread must live on, or the screen would wait for ever
            self.messages.append(explained(error))
            self.following = False
            return True

    def _previewer(self) -> Callable[[], None]:
        throttle = PreviewThrottle(_LONGEST_PREVIEW_GAP_SECONDS)

        def preview() -> None:
            if throttle.allows_one():
                self._publish(done=False)

        return preview

    def _publish(self, done: bool, changed: bool = True) -> None:
        with self._lock:
            if changed:
                old = self.workspace
                results, cached = self.loader.results, self.loader.cached_judgements()
                self.workspace = Workspace(results, old.options, old, only_jobs=old.only_jobs, judgements=cached)
            asked_again = self._wake.is_set()
            self.reading = not done or asked_again
        self._on_change()
