from collections import defaultdict
from collections.abc import Sequence

from parsers.core.hosts import short_host
from parsers.core.model.facts import Fact, Happening
from parsers.core.model.findings import Finding, FindingKey


class JobFacts:
    """One job's facts."""

    def __init__(self, facts: Sequence[Fact], files_cut_short: frozenset[str]) -> None:
        self.files_cut_short = files_cut_short  # whose only damage is their last line
        self._by_happening: dict[Happening, list[Fact]] = defaultdict(list)
        self._by_finding: dict[FindingKey | None, dict[Happening, Fact]] = defaultdict(dict)
        self._placements: dict[int | None, list[Fact]] = defaultdict(list)
        for fact in facts:
            self._by_happening[fact.what].append(fact)
            self._by_finding[fact.finding][fact.what] = fact
            if fact.what is Happening.RAN_ON:
                self._placements[fact.rank].append(fact)

    def all(self, what: Happening) -> list[Fact]:
        return self._by_happening.get(what, [])

    def finding_of(self, what: Happening) -> FindingKey | None:
        return next((fact.finding for fact in self.all(what)), None)

    def told_by(self, finding: Finding | FindingKey | None, what: Happening) -> Fact | None:
        key = finding.key if isinstance(finding, Finding) else finding
        return self._by_finding.get(key, {}).get(what)

    def placements(self, rank: int | None) -> list[Fact]:
        """Where the rank ran, unless the files disagree on its host."""
        own = self._placements.get(rank, [])
        return own if len({short_host(fact.host or "") for fact in own}) == 1 else []

    @property
    def hosts(self) -> set[str]:
        return {short_host(fact.host) for fact in self.all(Happening.RAN_ON) if fact.host}
