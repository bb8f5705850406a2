"""Everything is drawn in Unicode, and translated on its way out for terminals that have none."""

import codecs
import io
import os
import sys
import unicodedata
from functools import cache

_ASCII_FOR = {
    **dict.fromkeys("─–—−╸", "-"),
    **dict.fromkeys("│┃┊▏▕▎▍", "|"),
    **dict.fromkeys("┤├┬┴┼┌┐└┘╭╮╰╯", "+"),
    "━": "=",
    **dict(zip("✖✔◆●≈", "x+@*~", strict=True)),
    **dict(zip("▁▂▃▄▅▆▇█░▒▓", "__..oo##:+%", strict=True)),
    **dict(zip("▲▼‹›◂▸…·×÷µ•⏎σ≥≤±→←↑↓", "^v<><>~.x/u*>s><+><^v", strict=True)),
}
_BRAILLE_BLANK = "\u2800"
_BRAILLE_FULL = "\u28ff"


def terminal_lacks_unicode() -> bool:
    """Whether the locale rules out UTF-8. `LANG=C` does; having no locale, as in a container, does not."""
    locale = os.environ.get("LC_ALL") or os.environ.get("LANG") or sys.stdout.encoding
    return "utf" not in locale.lower()


def print_safely(ascii: bool) -> None:
    """Makes printing replace a character that it cannot encode. Exports are bytes, and stay UTF-8."""
    codecs.register_error("gpulens", _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="ascii" if ascii else None, errors="gpulens")


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return to_ascii(error.object[error.start : error.end]), error.end


def to_ascii(text: str) -> str:
    """The text in ASCII of the same width, so that columns stay aligned."""
    return text if text.isascii() else "".join(map(_ascii_for, text))


@cache
def _ascii_for(character: str) -> str:
    if character.isascii():
        return character
    if character in _ASCII_FOR:
        return _ASCII_FOR[character]
    if _BRAILLE_BLANK <= character <= _BRAILLE_FULL:
        return " " if character == _BRAILLE_BLANK else "*"
    from rich.cells import cell_len

    without_accent = unicodedata.normalize("NFKD", character)[0]
    stand_in = without_accent if without_accent.isascii() else "?"
    return stand_in * cell_len(character)
