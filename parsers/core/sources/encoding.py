"""Which encoding a text file has."""

UTF_8 = "utf_8"
LATIN_1 = "latin_1"

_CANDIDATES = [UTF_8, "utf_16", "utf_16_le", "utf_16_be", LATIN_1]
# The library takes these for signs of a wrong guess, but colours and progress bars are full of them.
_TERMINAL_CONTROLS = bytes.maketrans(b"\b\x1b", b"  ")


def encoding_of(head: bytes) -> str:
    """Python's name for the encoding of a file that begins with these bytes."""
    from charset_normalizer import from_bytes  # takes 25 ms, which a file from the cache need not pay

    sample = _whole_characters(head).translate(_TERMINAL_CONTROLS)
    guess = from_bytes(sample, cp_isolation=_CANDIDATES, preemptive_behaviour=False).best()
    if guess is None:
        return UTF_8
    return "utf_8_sig" if guess.encoding == UTF_8 and guess.bom else guess.encoding


def _whole_characters(head: bytes) -> bytes:
    """Cuts at an even length and after an ASCII byte, which splits no character of UTF-8 or UTF-16."""
    end = len(head) - len(head) % 2
    while end and head[end - 1] >= 0x80:
        end -= 2
    return head[:end]
