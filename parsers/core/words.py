"""Small pieces of the sentences that findings and messages are made of."""

import os
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """`1 rank`, `1,024 ranks`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 4) -> str:
    """`a, b and c`, or `a, b, c, d and 7 more`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    all_but_the_last = ", ".join(words[:-1])
    return " and ".join(filter(None, [all_but_the_last, *words[-1:]]))


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each path without the folders that all have in common."""
    paths = list(paths)
    prefix = os.path.commonprefix(paths)  # noqa: RUF071 (commonpath refuses a mix with relative paths)
    start = prefix.rfind("/") + 1
    return {path: path[start:] for path in paths}


def byte_size(size: float) -> str:
    """`340 MB`, in powers of ten as bandwidths are."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:  # more would be rounded to 1000
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"
