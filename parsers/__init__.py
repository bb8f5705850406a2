"""Logs of GPU training and inference as pandas tables.

>>> import parsers
>>> parsers.load(["job-4812"]).table("kernels.ranks")

The public API is `load`, `Workspace.table`, `Workspace.views` and `GpulensError`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from parsers.core.errors import GpulensError

if TYPE_CHECKING:
    from parsers.core.tables.workspace import Workspace

__all__ = ["GpulensError", "Workspace", "load"]

StrPath = str | os.PathLike[str]


def load(
    paths: StrPath | Iterable[StrPath],
    *,
    kind: str | None = None,
    jobs: int | None = None,
    cache: bool = True,
    cluster: str | None = None,
    **options: object,
) -> Workspace:
    """Reads files and folders. Keywords are the command line's flags, such as `steps=50` for `--steps 50`."""
    from parsers.core.loading.loader import Loader
    from parsers.core.loading.settings import LoadSettings
    from parsers.core.model.registry import checked_options
    from parsers.core.tables.workspace import Workspace

    chosen = checked_options(options)
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    loader = Loader([os.fspath(path) for path in named], LoadSettings(kind, jobs, cache, cluster))
    loader.refresh()

    # Only a kind's own views see its deferred files, so that no table depends on which were asked for before it.
    with_deferred: dict[str, Workspace] = {}

    def in_full(kind: str) -> Workspace | None:
        if loader.demand(kind) and loader.refresh():
            with_deferred[kind] = Workspace(loader.results, chosen)
        return with_deferred.get(kind)

    return Workspace(loader.results, chosen, in_full=in_full, judgements=loader.cached_judgements())


def __getattr__(name: str) -> Any:
    # Importing pandas takes half a second, which `gpulens --help` and the workers must not pay.
    if name == "Workspace":
        from parsers.core.tables.workspace import Workspace

        return Workspace
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
