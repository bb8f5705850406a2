"""A report as one HTML file that loads nothing and runs nothing."""

from collections.abc import Iterator
from importlib.resources import files

from parsers.core.model.columns import Column
from parsers.core.model.figures import Figure, Note, Panels, Quotation, Tree
from tui.charts import Controls
from tui.report.canvas import escaped
from tui.report.contents import Report, ReportPart, quoted_lines
from tui.report.svg import drawn
from tui.text.cells import heading
from tui.text.styles import SIGNS

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def as_html(report: Report) -> str:
    style = files(__package__).joinpath("report.css").read_text()
    links = " ".join(f'<a href="#{title}">{title}</a>' for title in report.chapters)
    lines = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>gpulens report</title>\n<style>\n{style}</style>",
        f"<h1>gpulens report</h1>\n<nav>{links}</nav>",
        *(f"<p>{escaped(sentence)}</p>" for sentence in report.summary),
    ]
    for title, parts in report.chapters.items():
        lines.append(f'<h2 id="{title}">{title}</h2>')
        for part in parts:
            lines += ["<section>", *_part(part), "</section>"]
    return "\n".join([*lines, "</html>\n"])


def _part(part: ReportPart) -> Iterator[str]:
    if part.title:
        yield f"<h3>{escaped(part.title)}</h3>"
    if part.note:
        yield f"<blockquote>{escaped(part.note)}</blockquote>"
    yield from (f"<p>{escaped(sentence)}</p>" for sentence in part.sentences)
    if part.rows is not None:
        columns = part.rows.columns
        yield '<div class="scrolls"><table>'
        yield f"<tr>{''.join(_cell('th', heading(column), column) for column in columns)}</tr>"
        for row in part.cells():
            yield f"<tr>{''.join(_cell('td', text, column) for text, column in zip(row, columns, strict=True))}</tr>"
        yield "</table></div>"
    if part.left_out:
        yield f'<p class="faint">{part.left_out}</p>'
    for figure in part.figures:
        yield from _figure(figure, part.controls)
    if part.command:
        yield f"<pre>{escaped(part.command)}</pre>"


def _cell(tag: str, text: str, column: Column) -> str:
    if tag == "td" and column.order and text in SIGNS:
        return f"<td>{_signed(text, text)}</td>"
    sort = "number" if column.type.numeric else column.type.look
    return f'<{tag} class="{sort}">{escaped(text)}</{tag}>'


def _signed(verdict: str, text: str) -> str:
    sign = SIGNS[verdict]
    return f'<span class="{sign.style}">{sign.symbol} {escaped(text)}</span>'


def _figure(figure: Figure, controls: Controls) -> Iterator[str]:
    match figure:
        case Tree():
            yield from _tree(figure)
        case Note():
            yield from (f"<p>{escaped(line)}</p>" for line in figure.text.splitlines())
        case Quotation():
            yield f"<pre>{''.join(_quoted_lines(figure))}</pre>"
        case Panels():
            yield '<div class="panels">'
            for panel in figure.figures:
                yield from _figure(panel, controls)
            yield "</div>"
        case _:
            yield drawn(figure, controls)


def _tree(tree: Tree) -> Iterator[str]:
    for branch in tree.branches:
        if branch.severity:
            place = tree.place_of(branch)
            yield f'<h3>{_signed(branch.severity, branch.text)} <small class="faint">{escaped(place)}</small></h3>'
        elif branch.depth:
            yield f'<p class="branch" style="margin-left: {branch.depth}em">└ {escaped(branch.text)}</p>'
        else:
            yield f"<p>{escaped(branch.text)}</p>"


def _quoted_lines(quotation: Quotation) -> Iterator[str]:
    for line, is_the_one in quoted_lines(quotation):
        yield f"<mark>{escaped(line)}</mark>\n" if is_the_one else f"{escaped(line)}\n"
