"""Everything is drawn in Unicode, and translated on its way out for terminals that have none."""

import codecs
import io
import os
import sys
import unicodedata
from functools import cache

_PLAIN = {
    **dict.fromkeys("─━–—−", "-"),
    **dict.fromkeys("│┃┊▏▕▎▊", "|"),
    **dict.fromkeys("┤├┬┴┼┌┐└┘╭╮╰╯", "+"),
    **dict(zip("▁▂▃▄▅▆▇█░▒▓", "__..oo##:+%", strict=True)),
    **dict(zip("▲▼‹›◂▸…·×÷µ•⏎σ≥≤±→←↑↓", "^v<><>~.x/u*>s><+><^v", strict=True)),
}


def terminal_lacks_unicode() -> bool:
    """A container with no locale at all is taken to have UTF-8, as Python takes it; `LANG=C` is a choice."""
    return "utf" not in (os.environ.get("LC_ALL") or os.environ.get("LANG") or sys.stdout.encoding).lower()


def print_safely(ascii: bool) -> None:
    """Printing never fails on a character. Exports are bytes, and stay UTF-8."""
    codecs.register_error("gpulens", _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="ascii" if ascii else None, errors="gpulens")


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return to_ascii(error.object[error.start : error.end]), error.end


def to_ascii(text: str) -> str:
    """Of the same width, so that columns stay aligned."""
    return text if text.isascii() else "".join(map(_plain, text))


@cache
def _plain(character: str) -> str:
    if character.isascii():
        return character
    if "\u2800" <= character <= "\u28ff":  # Braille dots
        return " " if character == "\u2800" else "*"
    from rich.cells import cell_len

    base = unicodedata.normalize("NFKD", character)[0]
    return _PLAIN.get(character) or (base if base.isascii() else "?") * cell_len(character)
