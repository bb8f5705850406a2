"""The `gpulens` command. It is installed as `_gpulens_launcher`, a name that nothing shadows.

`tui` and `parsers` are common names, and training jobs put their own folders on PYTHONPATH.
"""

import sys
from pathlib import Path

# Each of our packages, and a file by which it is told from another of that name.
_OUR_PACKAGES = {"tui": "cli/flags.py", "parsers": "core/model/registry.py"}


def _shadows_us(folder: str) -> bool:
    for package, our_file in _OUR_PACKAGES.items():
        if Path(folder, f"{package}.py").exists():
            return True
        if Path(folder, package, "__init__.py").exists() and not Path(folder, package, our_file).exists():
            return True
    return False


def main() -> None:
    sys.path.sort(key=_shadows_us)  # such folders go last, and the others keep their order
    from tui.cli.main import run

    run()
