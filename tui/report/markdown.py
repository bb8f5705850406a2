"""A report as Markdown. Its charts are text, since trackers remove inline SVG."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from parsers.core.model.figures import Figure, Note, Quotation, Tree
from tui.charts import Controls, draw
from tui.report.contents import Report, ReportPart, quoted_lines
from tui.text.cells import heading
from tui.text.escaping import markdown, one_line
from tui.text.styles import SIGNS

_CHART_SIZE = (100, 16)
_NUMBERED_ITEM = re.compile(r"^(\d+)(?=[.)](?: |$))")


def as_markdown(report: Report) -> str:
    blocks = ["# gpulens report", *map(_paragraph, report.summary)]
    for title, parts in report.chapters.items():
        blocks.append(f"## {title}")
        for part in parts:
            blocks += _blocks(part)
    return "\n\n".join(blocks) + "\n"


def _blocks(part: ReportPart) -> Iterator[str]:
    if part.title:
        yield f"### {markdown(part.title)}"
    if part.note:
        yield f"> {_paragraph(part.note)}"
    yield from map(_paragraph, part.sentences)
    if part.rows is not None:
        header = [markdown(heading(column)) for column in part.rows.columns]
        rule = ["---:" if column.type.numeric else "---" for column in part.rows.columns]
        rows = [header, rule, *(map(markdown, row) for row in part.cells())]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if part.left_out:
        yield part.left_out
    for figure in part.figures:
        yield _figure(figure, part.controls)
    if part.command:
        yield _code([one_line(part.command)])


def _figure(figure: Figure, controls: Controls) -> str:
    match figure:
        case Tree():
            return _tree(figure)
        case Note():
            return "\n\n".join(map(_paragraph, figure.text.splitlines()))
        case Quotation():
            lines = (f"{'>' if is_the_one else ' '}{one_line(line)}" for line, is_the_one in quoted_lines(figure))
            return _code([one_line(figure.title), *lines])
    return _chart(figure, controls)


def _paragraph(text: str) -> str:
    """Escaped, also where its first character would begin a heading, a list or a quotation."""
    escaped = _NUMBERED_ITEM.sub(r"\1\\", markdown(text).lstrip())
    return f"\\{escaped}" if escaped.startswith(("#", "-", "+", "=")) else escaped


def _tree(tree: Tree) -> str:
    blocks = []
    for branch in tree.branches:
        if branch.severity:
            place = tree.place_of(branch)
            blocks.append(f"**{SIGNS[branch.severity].symbol} {markdown(branch.text).strip()}** ({markdown(place)})")
        else:
            bullet = "  " * (branch.depth - 1) + "- " if branch.depth else ""
            blocks.append(bullet + _paragraph(branch.text))
    return "\n\n".join(blocks)


def _chart(figure: Figure, controls: Controls) -> str:
    return _code(line.plain.rstrip() for line in draw(figure, *_CHART_SIZE, replace(controls, in_colour=False)))


def _code(lines: Iterable[str]) -> str:
    """Its fence is longer than any run of backticks in it, so that no text can close it."""
    text = "\n".join(lines)
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}text\n{text}\n{fence}"
