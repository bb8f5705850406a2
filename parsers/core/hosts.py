"""Hosts' names, which one tool writes in full and another up to the first dot."""

import re


def short_host(name: str) -> str:
    is_address = name.replace(".", "").isdigit()
    return name if is_address else name.partition(".")[0].lower()


def same_host(one: str, other: str) -> bool:
    return short_host(one) == short_host(other)


def is_named_after(path: str, host: str) -> bool:
    """Whether the host's name is a whole word of the file's name or of its folder's."""
    own_part = "/".join(path.lower().split("/")[-2:])
    return bool(re.search(rf"(?<![a-z\d]){re.escape(short_host(host))}(?![a-z\d]|-\d{{1,3}}\b)", own_part))
