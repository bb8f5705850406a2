"""Which encoding a text file has, from its first bytes."""

import json

from parsers.core.sources.escapes import without_escapes

UTF_8 = "utf_8"
LATIN_1 = "latin_1"

# Those in which a pattern of ASCII would not match from the file's first byte.
_MARKED_OR_WIDE = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")


def unicode_form(head: bytes) -> str | None:
    """Python's name for the encoding, if it is UTF-16 or has a byte order mark."""
    encoding = json.detect_encoding(head)  # it suits any text that begins with a mark or in ASCII
    return encoding if encoding in _MARKED_OR_WIDE else None


def byte_encoding(head: bytes) -> str:
    """UTF-8, unless only Latin-1 makes sense of the lines that are not ASCII."""
    if head.isascii():
        return UTF_8
    from charset_normalizer import from_bytes  # takes 25 ms, which a file from the cache need not pay

    whole_lines = head.rpartition(b"\n")[0].splitlines()
    sample = without_escapes(b"\n".join(line for line in whole_lines if not line.isascii()))
    # One at a time: asked for the better of the two, the library sometimes prefers Latin-1 to valid UTF-8.
    for encoding in (UTF_8, LATIN_1):
        if from_bytes(sample, cp_isolation=[encoding], preemptive_behaviour=False):
            return encoding
    return UTF_8
