"""Which folders a walk does not enter, and whether that may leave logs unread."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from parsers.core.sources.file_names import is_named_like_a_log

_TOOL_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "conda-meta"})
_HIDDEN_BY_A_TOOL = re.compile(r"\.(?:git|hg|svn|conda|config|local|npm|tox|v?env|.*cache|.*-server|vscode|idea)")
_FOLDER_OF_LOGS = re.compile(r"(?<![a-z])(?:logs?|slurm|sbatch|submitit|outputs?|runs|wandb)(?![a-z])", re.IGNORECASE)
_MOST_FOLDERS_SEARCHED = 20  # within a hidden one


def is_passed_over(folder: Path) -> bool:
    if folder.name.startswith(".") and not _holds_job_output(folder):
        return True
    return folder.name in _TOOL_FOLDERS or (folder / "pyvenv.cfg").exists()


def may_hide_logs(folder: Path) -> bool:
    """Whether a folder that is passed over is the user's own, and has a file that is named like a log."""
    if not folder.name.startswith(".") or _HIDDEN_BY_A_TOOL.fullmatch(folder.name):
        return False
    first_folders = islice(os.walk(folder), _MOST_FOLDERS_SEARCHED)
    return any(is_named_like_a_log(name) for _, _, names in first_folders for name in names)


def _holds_job_output(folder: Path) -> bool:
    """People hide their logs too, in `.logs` or `.slurm`."""
    if _FOLDER_OF_LOGS.search(folder.name):
        return True
    with suppress(OSError):
        return any(child.suffix in (".out", ".err") for child in folder.iterdir())
    return False
