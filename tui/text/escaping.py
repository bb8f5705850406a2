"""Users' text stays text: nothing in a name may act on a terminal, a spreadsheet or a Markdown renderer."""

import re

from parsers.core.errors import GpulensError

# C0 and C1 controls, and the marks that reverse the direction of text.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
CONTROL = re.compile(f"[{_CONTROLS}]")
_CONTROL_OR_BREAK = re.compile(f"[\t\n{_CONTROLS}]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)")


def _spelled(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def _space_or_spelled(match: re.Match[str]) -> str:
    return " " if match[0] in "\t\n" else _spelled(match)


def escape_controls(text: str) -> str:
    """The text with control characters spelled out, as in `\\x1b`. Tabs and line breaks stay."""
    return CONTROL.sub(_spelled, text)


def one_line(text: str) -> str:
    """The text with control characters spelled out, and spaces for tabs and line breaks."""
    return _CONTROL_OR_BREAK.sub(_space_or_spelled, text)


def markdown(text: str) -> str:
    """The text on one line, with a backslash before whatever Markdown would act on."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def explained(error: Exception) -> str:
    """An error as a message for the screen, which goes on working after a fault."""
    if isinstance(error, GpulensError):
        return str(error)
    return f"A fault in gpulens stopped this ({type(error).__name__}: {error}). The other views still work."
