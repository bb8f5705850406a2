"""The escape sequences that programs write to colour their output and move the cursor."""

import re

_SEQUENCES = (
    rb"\[[0-?]*[ -/]*[@-~]",  # colours and cursor movements
    rb"\][^\x07\x1b\r\n]{0,2048}(?:\x07|\x1b\\)",  # a window's title, or a link
    rb"[()][0-B]",  # a character set
    rb"[78=>M]",  # save and restore the cursor, keypad modes, scroll back
)
_ESCAPE_SEQUENCE = re.compile(rb"\x1b(?:%b)" % b"|".join(_SEQUENCES))


def without_escapes(text: bytes) -> bytes:
    if b"\x1b" not in text:  # far quicker than the pattern
        return text
    return _ESCAPE_SEQUENCE.sub(b"", text)
