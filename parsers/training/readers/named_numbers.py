"""Last resort: lines such as `step 10 loss=2.3 lr=1e-4` and `iter 10: loss 4.1, time 120ms`."""

import re

from parsers.core.reading.lines import NUMBER
from parsers.training import names
from parsers.training.reading.entries import Entries, Place
from parsers.training.reading.last_resort import add_row, role_of
from parsers.training.reading.line_reader import INTERRUPTED, LineReader
from parsers.training.reading.prefixes import without_prefix
from parsers.training.reading.values import STAMP, last_stamp, leading_number

_POSITION = r"(?i:(?:global[_ ])?step|iter(?:ation)?|epoch)[\s:=\[]*\d"
_PAIR = re.compile(
    r"(?<![\w./@-])(?P<name>(?:(?i:train|val|valid|eval|test|avg|grad|learning) (?!(?i:step|iter|epoch)))?"
    rf"[A-Za-z][\w./@-]{{0,80}})(?P<sign>\s*[=:]\s*\[?|\s+\[?)(?P<value>{NUMBER}[^\s|;=]*)",
    re.ASCII,
)
_STAGE = re.compile(r"(?i:\b(eval|val|valid|validation|test))[\s:|\]-]*$")
_BARE_NAMES = ("lr", "learning rate", "grad norm", "grad_norm", "norm", "time")
_STAMP = re.compile(STAMP)


class NamedNumbers(LineReader):
    format = "named numbers (last resort)"
    last_resort = True
    signature = rf"(?:^|[^\w\"']){_POSITION}.*[A-Za-z]\s*[=: ]\s*{NUMBER}"
    # One record may name both its epoch and its step, so only the first of those on a line is a token.
    token = re.compile(rf"{_POSITION}.*")

    def is_closed(self, body: str) -> bool:
        return False

    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        heading = without_prefix(lead)
        if heading.lstrip().startswith("{"):
            return
        rows: list[dict[str, object]] = [{}]
        for name, sign, text in _PAIR.findall(_STAMP.sub(" ", heading) + body):
            # Without a sign between them, any word before a number would become a metric.
            telling = sign.strip(" [") or role_of(name) or names.is_measured(name) or name.lower() in _BARE_NAMES
            if telling and (number := leading_number(text.rstrip(".:"))) is not None:
                if name in rows[-1] and role_of(name) in ("step", "epoch"):
                    rows.append({})
                rows[-1].setdefault(name, number)
        for _ in rows[:-1]:
            entries.batch.reject(at.line, INTERRUPTED, body)
        row = rows[-1]
        if any(map(names.is_measured, row)) or (entries.batch.records and "=" in body):
            entries.stamp(at, last_stamp(lead))
            stage = _STAGE.search(heading)
            add_row(at, row | ({"stage": stage[1].lower()} if stage else {}), entries)
