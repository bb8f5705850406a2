"""The overview's rows."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import SEVERITIES, Finding, rows_of
from parsers.core.reading.result import Part
from parsers.core.registry import kind_named
from parsers.core.words import counted
from parsers.core.workspace import Everything


def findings(data: Everything) -> pd.DataFrame:
    """Worst first; within a severity, in the order that each kind gives."""
    found: list[tuple[str | None, Finding]] = [(own.kind.name, f) for own in data.kinds for f in own.findings()]
    found += _damage(data.parts)
    found.sort(key=lambda pair: SEVERITIES.index(pair[1].severity))
    return pd.DataFrame(
        [(f.severity, kind, f.run, f.rule, f.subject, f.message, f.evidence) for kind, f in found],
        columns=["severity", "kind", "run", "rule", "subject", "message", "evidence"],
    )


def _damage(parts: tuple[Part, ...]) -> Iterator[tuple[str | None, Finding]]:
    damaged = {part.source.name: part for part in parts if part.status in ("partial", "failed")}
    for path, part in damaged.items():
        run = kind_named(part.kind).run_of(path) if part.kind else path
        evidence = rows_of("overview.problems", path=path)
        yield part.kind, Finding("warning", run, "damaged_file", path, damage_message(part), evidence)


def damage_message(part: Part) -> str:
    if part.status == "failed" and part.skipped:
        return f"{part.source.name} has {counted(part.skipped, f'unreadable {part.format} record')}: {part.detail}"
    if part.status == "failed":
        return f"{part.source.name} was not read: {part.detail}"
    skipped = f", {part.skipped:,} skipped" if part.skipped else ""
    return f"{part.source.name} is partial ({counted(part.records or 0, 'record')} read{skipped}): {part.detail}"


def files(data: Everything) -> pd.DataFrame:
    return pd.DataFrame(
        [
            (p.source.name, p.kind, p.format, _size(p), p.records, p.skipped, p.status, p.detail or None)
            for p in data.parts
        ],
        columns=["path", "kind", "format", "bytes", "records", "skipped", "status", "detail"],
    )


def _size(part: Part) -> int | None:
    return part.source.identity.size if any(part.source.identity) else None


def problems(data: Everything) -> pd.DataFrame:
    # Damage to a file that feeds two kinds is in both of its parts.
    rows = {(part.source.name, p.line, p.problem, p.text or None): None for part in data.parts for p in part.problems}
    return pd.DataFrame(list(rows), columns=["path", "line", "problem", "text"])
