"""What a file's name suggests. Content decides what a file is; a name only settles a doubt."""

import re
from posixpath import dirname

_PACKED = re.compile(r"\.(?:gz|xz|bz2|zst)$")
_LOG = re.compile(
    r"\.(?:log|out|err|stdout|stderr|error|output|[oe]\d*)(?:[._-](?:rank)?\d+)?(?:\.txt)?$|"
    r"(?<![a-z])(?:std(?:out|err)|logs?|workerlog|slurm|nohup)(?![a-z])[^.]*(?:\.txt)?(?:\.(?:rank)?\d+)?$",
    re.IGNORECASE,
)
_TABLE = re.compile(r"\.(?:csv|tsv|json|jsonl|ndjson|xml)$", re.IGNORECASE)
# A rank's own log, or its folder as torchrun makes it.
RANK_IN_NAME = re.compile(
    r"(?:(?<![a-z])(?<!lora[-_])(?<!low[-_])(?<!num[-_])(?:rank|worker|workerlog)[-_.]?|attempt_\d+/)(\d{1,7})(?!\d)",
    re.IGNORECASE,
)


def unpacked_name(path: str) -> str:
    return _PACKED.sub("", path)


def is_named_like_a_log(path: str) -> bool:
    _, _, name = unpacked_name(path).rpartition("/")
    return bool(_LOG.search(name))


def is_named_like_a_table(path: str) -> bool:
    return bool(_TABLE.search(unpacked_name(path)))


def rank_in_name(path: str) -> int | None:
    """3 for `rank3.log` or `rank_3/stderr`. A worker's number may count hosts, and so is not taken."""
    ranks = [int(found[1]) for found in RANK_IN_NAME.finditer(path) if found[0].lower().startswith("rank")]
    return ranks[-1] if ranks else None


def is_event_file(path: str) -> bool:
    """Whether TensorBoard would read it."""
    return "tfevents" in path.rpartition("/")[2]


def is_wandbs_own_log(path: str) -> bool:
    """Its errors are the tracker's, and not the job's."""
    return bool(re.search(r"(?:^|/)(?:wandb|logs)/debug(?:-[\w.]+)?\.log$", path))


def folder_in(path: str) -> str:
    """As the path spells it, so that the names of the folder's files begin with it."""
    return dirname(path) or "."
