"""Files that appear whole or not at all, and never in the place of an input."""

import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from parsers.core.errors import GpulensError, cause_of

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace


def input_paths(workspace: "Workspace") -> list[str]:
    """The files that no output may replace. An earlier export that lies in a scanned folder is not among them."""
    paths = ["/dev/stdin"]
    for result in workspace.all_results:
        if result.source.named or result.kind or result.status == "failed":
            paths.append(result.source.path)
    return paths


def write_file(path: Path, content: Iterable[bytes], inputs: Iterable[str] = (), replace: bool = True) -> None:
    """Writes the file, or raises GpulensError. It replaces none of `inputs`, and without `replace` no file at all."""
    try:
        if path.exists():
            if not path.is_file() and not path.is_dir():  # /dev/stdout, or a named pipe
                with path.open("wb") as device:
                    device.writelines(content)
                return
            _refuse_to_replace(path, inputs, replace)
        _write_beside_then_rename(path.resolve(), content, replace)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GpulensError(f"cannot write {path}: {cause_of(error)}") from None


def _refuse_to_replace(path: Path, inputs: Iterable[str], replace: bool) -> None:
    for source in inputs:
        with suppress(OSError):
            if path.samefile(source):
                raise GpulensError(f"{path} is one of the inputs, and gpulens never changes those. Choose another name")
    if not replace:
        raise GpulensError(f"{path} exists already. Choose another name")


def _take_permissions(draft: int, of: Path) -> None:
    """Gives the draft the mode, group and owner of the file that it replaces, as far as the system allows."""
    if not of.is_file():
        return
    old = of.stat()
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(draft, owner, group)
    with suppress(OSError):
        os.fchmod(draft, stat.S_IMODE(old.st_mode))


def _write_beside_then_rename(path: Path, content: Iterable[bytes], replace: bool) -> None:
    draft = path.with_name(f".gpulens-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            _take_permissions(file.fileno(), of=path)
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())  # a network file system reports a full disk only now
        if not replace:
            path.touch(exist_ok=False)  # another process may have taken the name meanwhile
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
