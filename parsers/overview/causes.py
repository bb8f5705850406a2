"""One line for one cause: each root finding, with what it explains and with the roots that are like it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from parsers.core.model.figures import Branch
from parsers.core.model.findings import SEVERITIES, Finding, Severity
from parsers.core.tables.data import OverviewData
from parsers.core.words import counted, listed
from parsers.overview.findings import JobFinding, all_findings

_MOST_NAMED = 3
_MOST_BRANCHES = 6


@dataclass
class FoldedCause:
    roots: list[JobFinding] = field(default_factory=list)  # the first speaks for all
    explained: list[JobFinding] = field(default_factory=list)

    @property
    def severity(self) -> Severity:
        """The worst of all that is folded here, so that folding hides no error."""
        return min((each.finding.severity for each in (*self.roots, *self.explained)), key=SEVERITIES.index)

    @property
    def jobs(self) -> list[str]:
        return list(dict.fromkeys(root.job for root in self.roots))

    def branches(self) -> list[Branch]:
        """What is folded under the first root, in a few lines."""
        lines = [*self._effects(), *(Branch(text, depth=1) for text in self._alike())]
        if len(lines) > _MOST_BRANCHES:
            lines[_MOST_BRANCHES - 1 :] = [Branch(f"and {len(lines) - _MOST_BRANCHES + 1:,} more", depth=1)]
        return lines

    def _alike(self) -> Iterator[str]:
        if len(self.jobs) > 1:
            yield f"in {listed(self.jobs, _MOST_NAMED)}"
        elif len(self.roots) > 1:
            titles = dict.fromkeys(root.finding.title for root in self.roots[1:])
            yield f"{len(self.roots) - 1:,} more like it: {listed(titles, _MOST_NAMED)}"

    def _effects(self) -> Iterator[Branch]:
        """What follows from a root, and under each of those what follows from it in turn."""
        groups = defaultdict(list)
        for each in self.explained:
            groups[each.finding.rule, each.finding.likeness].append(each.finding)
        group_of = {finding.key: group for group, findings in groups.items() for finding in findings}
        under = defaultdict(list)
        for group, (first, *_) in groups.items():
            parent = group_of.get(first.caused_by) if first.caused_by else None
            under[None if parent == group else parent].append(group)
        waiting = [(group, 1) for group in under[None]]
        while waiting:
            group, depth = waiting.pop(0)
            yield Branch(_in_one_line(groups[group]), depth)
            waiting[:0] = [(child, depth + 1) for child in under[group]]


def folded_causes(data: OverviewData) -> list[FoldedCause]:
    """Worst first. Call it through `data.derived`."""
    return folded(data.derived(all_findings))


def folded(found: list[JobFinding]) -> list[FoldedCause]:
    """A finding whose root is not among them stands by itself."""
    causes: dict[Hashable, FoldedCause] = defaultdict(FoldedCause)
    keys = {each.finding.key for each in found}
    found = [each if each.root and each.root.key in keys else each._replace(root=None) for each in found]
    for each in found:
        if each.root is None:
            causes[_group_of(each.finding)].roots.append(each)
    for each in found:
        if each.root is not None:
            causes[_group_of(each.root)].explained.append(each)
    return sorted(causes.values(), key=lambda cause: SEVERITIES.index(cause.severity))


def _group_of(root: Finding) -> Hashable:
    return (root.rule, root.severity, root.likeness) if root.likeness else root.key


def _in_one_line(findings: list[Finding]) -> str:
    """`23 ranks: Lost connection`, or `7 more: ` and the first few titles."""
    titles = dict.fromkeys(finding.title for finding in findings)
    ranks = sorted({finding.rank for finding in findings if finding.rank is not None})
    what = listed(titles, _MOST_NAMED - 1)
    if len(findings) == 1 and what.startswith("Rank "):
        return what
    if len(ranks) == len(findings):
        return f"rank {ranks[0]}: {what}" if len(ranks) == 1 else f"{counted(len(ranks), 'rank')}: {what}"
    return what if len(findings) == 1 else f"{counted(len(findings), 'finding')}: {what}"
