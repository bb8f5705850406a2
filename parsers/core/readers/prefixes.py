"""What launchers and log collectors write before each line. The patterns suit both RE2 and Python's `re`."""

import re

from parsers.core.readers.times import STAMP

LONGEST_LEAD = 300  # characters before a record in which a prefix is looked for

# No text may fit two of these, or a stack of them in two ways: Python's `re` would take exponential time.
_PADDED_TASK = r"(?: +\d+: )?"  # srun pads its label
_PREFIXES = (
    r"\d+: ",  # srun --label
    r"\[(?:rank|default)\d+\]: ?",  # torchrun
    r"\[(?:[\w.-]+@)?\d+, ?\d+\] ?<std(?:out|err)>: ?",  # mpirun --tag-output
    r"\[\d+\] ",  # MPICH's -prepend-rank
    r"\([^()]*pid=\d+[^()]*\) ",  # Ray
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d) (?:std(?:out|err) [FP] )?"  # docker, kubectl
    + _PADDED_TASK,
    r"\[pod/[^\]]+\] ",  # kubectl --prefix
    r"[\w.-]+[-_]\d+ +\| ",  # docker compose
    r"(?:[A-Za-z_.-]+\d|\d+[A-Za-z_.-])[\w.-]*: |localhost: ",  # pdsh: a host's name
)
PREFIX = f"{_PADDED_TASK}(?:{'|'.join(_PREFIXES)})*"  # they stack
# With the time that `ts` or a CI runner adds, for the formats that have no use for it.
STAMPED_PREFIX = rf"{PREFIX}(?:\[?{STAMP}\]?:? {PREFIX})?"

# Where a line has several, the earlier one here is the more telling.
_RANK_LABELS = (
    r"\[rank(\d{1,7})\]:",  # torchrun's global rank
    r"[\[@]\d+, ?(\d{1,7})\] ?<std",  # mpirun
    r"^\s*(\d{1,7}):\s",  # srun
    r"^\[(\d{1,7})\] ",  # MPICH
    r"\[default(\d{1,7})\]:",  # torchrun's local rank
)

_NO_HOST = r"python|slurmstepd|[\w.-]*(?:Error|Exception|\.sh|\.py): "  # these begin their own messages with their name
_HOST_LABEL = re.compile(
    r"\[([\w.-]+)@\d+, ?\d+\] ?<std|"  # mpirun
    r"^\([^()]*pid=\d+, ip=([\d.]+)\) |"  # Ray
    rf"^(?!{_NO_HOST})([A-Za-z_.-]+\d[\w.-]*|\d+(?:\.\d+){{3}}): ",  # pdsh
    re.ASCII,
)

_DIGITS_AS_ZEROS = str.maketrans("123456789", "000000000")
_PREFIX = re.compile(PREFIX)
_EACH_RANK_LABEL = [re.compile(label, re.ASCII) for label in _RANK_LABELS]
_ANY_RANK_LABEL = re.compile("|".join(_RANK_LABELS), re.ASCII)


def rank_in(lead: str) -> int | None:
    """The rank that a launcher wrote before a line."""
    if not _ANY_RANK_LABEL.search(lead):  # one search settles most lines
        return None
    matches = (label.search(lead) for label in _EACH_RANK_LABEL)
    return next(int(match[1]) for match in matches if match)


def host_in(lead: str) -> str | None:
    """The host, or its address, that a launcher wrote before a line."""
    found = _HOST_LABEL.search(lead, endpos=LONGEST_LEAD)
    return next(host for host in found.groups() if host) if found else None


def with_zeros_for_digits(text: str) -> str:
    """A text's shape. What a launcher or logger writes before each line differs only in its digits."""
    return text.translate(_DIGITS_AS_ZEROS)


def without_prefix(text: str) -> str:
    found = _PREFIX.match(text, endpos=LONGEST_LEAD)
    return text[found.end() :] if found else text
