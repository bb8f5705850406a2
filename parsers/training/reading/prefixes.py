"""What launchers write before a line."""

import re

from parsers.core.reading.lines import PREFIX

LONGEST_LEAD = 300

_PREFIX = re.compile(PREFIX)
# Launchers' labels, the most telling first: torchrun's global rank, mpirun's, srun's, MPICH's, torchrun's local one.
_RANK_LABELS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"\[rank(\d{1,7})\]:",
        r"[\[@]\d+, ?(\d{1,7})\] ?<std",
        r"^\s*(\d{1,7}):\s",
        r"^\[(\d{1,7})\] ",
        r"\[default(\d{1,7})\]:",
    )
]
_ANY_RANK_LABEL = re.compile("|".join(label.pattern for label in _RANK_LABELS), re.ASCII)


def rank_in(lead: str) -> int | None:
    """The rank that a launcher wrote before a line."""
    if not _ANY_RANK_LABEL.search(lead):
        return None
    return next(int(found[1]) for label in _RANK_LABELS if (found := label.search(lead)))


def without_prefix(text: str) -> str:
    found = _PREFIX.match(text, endpos=LONGEST_LEAD)
    return text[found.end() :] if found else text
