"""Users' text, fitted to a width."""

import textwrap

from rich.text import Text

from tui.text.escaping import one_line

_LONGEST_PARAGRAPH = 10_000  # characters; the rest is dropped


def wrapped(text: str, width: int) -> list[Text]:
    """The text as lines, with a margin of one cell on each side."""
    lines = []
    for paragraph in text.split("\n"):
        printable = one_line(paragraph[:_LONGEST_PARAGRAPH])
        lines += textwrap.wrap(printable, width - 2, break_on_hyphens=False)
    return [Text(f" {line}") for line in lines]


def fitted(label: str, width: int) -> Text:
    """The label, padded or cut to the width. Names often differ at their ends, so it is the middle that goes."""
    label = one_line(label)
    if len(label) > width > 1:
        head = label[: width // 2]
        tail = label[len(label) - (width - 1) // 2 :]
        label = f"{head}…{tail}"
    text = Text(label)
    text.truncate(width, pad=True)
    return text
