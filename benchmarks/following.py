"""What a new line costs in a followed folder, apart from drawing: reading it, and the tables of jobs and findings."""

import shutil
import tempfile
import time
from pathlib import Path

from parsers.core.loading.loader import Loader
from parsers.core.loading.settings import LoadSettings
from parsers.core.tables.workspace import Workspace

_VIEWS = ("overview.jobs", "overview.causes", "overview.findings")


def seconds_for_new_lines(jobs):
    """Takes the second half off one log, and gives it back line by line."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(jobs, Path(scratch, "jobs"))
        log = min(folder.iterdir())
        lines = log.read_text().splitlines(keepends=True)
        half = len(lines) // 2
        log.write_text("".join(lines[:half]))
        loader = Loader([str(folder)], LoadSettings(cache=False))
        loader.growing = True
        workspace = _refreshed(loader, None)
        for line in lines[half:]:
            with log.open("a") as file:
                file.write(line)
            started = time.perf_counter()
            workspace = _refreshed(loader, workspace)
            yield time.perf_counter() - started


def _refreshed(loader, previous):
    loader.refresh()
    workspace = Workspace(loader.results, previous=previous)
    for view in _VIEWS:
        workspace.table(view)
    return workspace
