"""Small pieces of the sentences that findings and messages are made of."""

import os
from collections.abc import Iterable
from itertools import groupby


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


def number_ranges(numbers: Iterable[int]) -> list[str]:
    """`0-2`, `5`, `7` and `8`."""
    ranges: list[str] = []
    for _, pairs in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        ranges += run if len(run) <= 2 else [f"{run[0]}-{run[-1]}"]
    return ranges
