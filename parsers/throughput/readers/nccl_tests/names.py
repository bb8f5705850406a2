"""The collective that a program's or a file's name mentions."""

import re

# A name comes before those that are part of it.
_COLLECTIVES = (
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "alltoallv",
    "alltoall",
    "sendrecv",
    "broadcast",
    "hypercube",
    "scatter",
    "gather",
    "reduce",
)


def collective_in(path: str) -> str | None:
    """None if the name mentions two."""
    file_name = path.rpartition("/")[2]
    letters = re.sub(r"[-_ ]", "", file_name.lower()).replace("all2all", "alltoall")
    found = []
    for collective in _COLLECTIVES:
        spelling = collective.replace("_", "")
        if spelling in letters:
            found.append(collective)
            letters = letters.replace(spelling, " ")
    return found[0] if len(found) == 1 else None
