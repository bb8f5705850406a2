"""The `gpulens` command. It is installed as `_gpulens_launcher`, a name that nothing shadows.

`tui` and `parsers` are common names, and training jobs put their own folders on PYTHONPATH.
"""

import sys
from pathlib import Path

_OUR_PACKAGES = {"tui": "cli/flags.py", "parsers": "core/model/registry.py"}


def _shadows_us(folder: str) -> bool:
    return any(
        Path(folder, f"{package}.py").exists()
        or (Path(folder, package, "__init__.py").exists() and not Path(folder, package, proof).exists())
        for package, proof in _OUR_PACKAGES.items()
    )


def main() -> None:
    sys.path.sort(key=_shadows_us)
    from tui.cli.main import run

    run()
