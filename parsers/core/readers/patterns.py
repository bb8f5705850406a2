"""A pattern that both finds lines, as RE2, and takes them apart, in Python."""

import re

_NAMED_GROUP = re.compile(r"\(\?P<\w+>")


def without_names(pattern: str) -> str:
    """For use within a larger pattern, where a group's name may not occur twice."""
    return _NAMED_GROUP.sub("(?:", pattern)
