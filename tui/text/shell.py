"""Commands for the user to paste into a shell."""

import shlex
from collections.abc import Iterable

_PLAIN_BYTES = set(range(ord(" "), ord("~") + 1)) - set(b"'\\")


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def path_argument(path: str) -> str:
    """The path in a form that is not taken for a flag."""
    return f"./{path}" if path.startswith("-") else path


def _quoted(word: str) -> str:
    """Quotes a word. A control character is spelled out inside `$'…'`, so that it never reaches the terminal."""
    if word.isprintable():
        return shlex.quote(word)
    encoded = word.encode(errors="surrogateescape")
    spelled = "".join(chr(byte) if byte in _PLAIN_BYTES else f"\\x{byte:02x}" for byte in encoded)
    return f"$'{spelled}'"
