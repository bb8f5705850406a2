"""The exports that are being written."""

from collections.abc import Callable

from tui.explorer.state.background import LatestTask, OnUiThread


class RunningExports:
    """Each export has a task of its own, since no later key may cancel it."""

    def __init__(self, on_ui_thread: OnUiThread) -> None:
        self.tasks: list[LatestTask] = []
        self.quit_when_done = False  # the user pressed q while one was running
        self._on_ui_thread = on_ui_thread

    @property
    def running(self) -> bool:
        return any(task.running for task in self.tasks)

    def start(
        self, write: Callable[[], str], done: Callable[[str], object], failed: Callable[[Exception], object]
    ) -> None:
        """`done` gets the message for the user. A failure calls off quitting, so that the user can try again."""

        def stay_open(error: Exception) -> None:
            self.quit_when_done = False
            failed(error)

        task = LatestTask(self._on_ui_thread)
        self.tasks = [earlier for earlier in self.tasks if earlier.running]
        self.tasks.append(task)
        task.run(write, done, stay_open)
