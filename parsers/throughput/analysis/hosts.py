"""Finds the hosts whose tests go wrong whichever hosts they run with.

A pairing is a set of hosts that were tested together, as a rule two. Each size of test is judged by itself, since one
bad network card shows only in the tests that use it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import exp, lgamma, log

from parsers.core.model.views import Row

_LEAST_PAIRINGS = 2  # one bad pairing may be either host, or the link between them
_LEAST_TESTS_ALONE = 2  # one bad test on one host has a finding that names it already
# A fault can come and go. A host is still blamed if this share of its pairings is bad, and at least so many.
_MOSTLY_BAD_SHARE = 0.7
_LEAST_MOSTLY_BAD = 6
# Where links go wrong all over the cluster, some host has only bad ones by chance. This many such may be expected.
_MOST_BY_CHANCE = 0.2


@dataclass(frozen=True)
class _Pairing:
    hosts: frozenset[str]
    bad_tests: list[Row]  # of the collectives that went wrong in most of their repeats

    @property
    def is_bad(self) -> bool:
        return bool(self.bad_tests)


@dataclass
class BadHost:
    host: str
    tests: list[Row] = field(default_factory=list)  # the slow and failed ones that it explains
    partners: set[frozenset[str]] = field(default_factory=set)  # the others in each of its pairings
    bad_partners: set[frozenset[str]] = field(default_factory=set)


def bad_hosts(tests: Iterable[Row]) -> list[BadHost]:
    """`tests` are the rows of throughput.tests, with `is_slow`."""
    sizes = [_Size(pairings) for pairings in _pairings_of_each_size(tests)]
    blamed_at_size = [size.blamed() for size in sizes]
    found = {host: BadHost(host) for host in sorted(set().union(*blamed_at_size))}
    for size, blamed in zip(sizes, blamed_at_size, strict=True):
        for host, bad_host in found.items():
            if host in blamed or size.never_works(host):
                _add_evidence(bad_host, size.pairings_of[host])
    return list(found.values())


def _add_evidence(bad_host: BadHost, pairings: Sequence[_Pairing]) -> None:
    for pairing in pairings:
        bad_host.tests += pairing.bad_tests
        if partners := pairing.hosts - {bad_host.host}:
            bad_host.partners.add(partners)
            if pairing.is_bad:
                bad_host.bad_partners.add(partners)


def _pairings_of_each_size(tests: Iterable[Row]) -> Iterator[list[_Pairing]]:
    by_size: dict[tuple[int, int, int], dict[frozenset[str], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for test in tests:
        shows_nothing = test["rows_are_guessed"] or (test["status"] == "cut short" and not test["is_slow"])
        if test["hosts"] and not shows_nothing:
            by_size[test["ranks"], test["groups"], test["nodes"]][frozenset(test["hosts"].split())].append(test)
    for by_hosts in by_size.values():
        yield [_Pairing(hosts, _bad_tests(own)) for hosts, own in by_hosts.items()]


def _bad_tests(tests: Sequence[Row]) -> list[Row]:
    by_collective = defaultdict(list)
    for test in tests:
        by_collective[test["test"]].append(test)
    found = []
    for repeats in by_collective.values():
        bad = [test for test in repeats if test["is_slow"] or test["status"] == "failed"]
        if len(bad) > len(repeats) / 2:
            found += bad
    return found


class _Size:
    """The pairings of all tests with the same number of ranks and nodes."""

    def __init__(self, pairings: list[_Pairing]) -> None:
        self._pairings = pairings
        self.pairings_of: dict[str, list[_Pairing]] = defaultdict(list)
        for pairing in pairings:
            for host in pairing.hosts:
                self.pairings_of[host].append(pairing)
        self._known_to_work = {host for pairing in pairings if not pairing.is_bad for host in pairing.hosts}

    def never_works(self, host: str) -> bool:
        """Whether all its tests of this size go wrong, while some others do not."""
        return bool(self._known_to_work) and host not in self._known_to_work

    def blamed(self) -> set[str]:
        if len(self._pairings[0].hosts) == 1:
            return self._bad_alone()
        suspects = {host for host in self.pairings_of if _are_bad(self._with_partners_in(self._known_to_work, host))}
        trusted = self._known_to_work - suspects
        # Suspects that do well with each other are behind one bad switch or uplink.
        good_pairings = [pairing.hosts for pairing in self._pairings if not pairing.is_bad]
        do_well_together = {host for hosts in good_pairings if hosts <= suspects for host in hosts}
        others = [pairing.is_bad for pairing in self._pairings if pairing.hosts.isdisjoint(suspects)]
        usual_bad_share = sum(others) / max(len(others), 1)

        blamed = set()
        for host in suspects - do_well_together:
            own = self._with_partners_in(trusted, host)
            if not _are_bad(own):
                continue
            as_bad_by_chance = len(self.pairings_of) * _chance_of(own, usual_bad_share)  # hosts, of all
            if as_bad_by_chance < _MOST_BY_CHANCE:
                blamed.add(host)
        return blamed

    def _bad_alone(self) -> set[str]:
        """The hosts whose tests by themselves go wrong, if most hosts' do not."""
        if len(self._known_to_work) <= len(self._pairings) / 2:
            return set()
        bad = [pairing.hosts for pairing in self._pairings if len(pairing.bad_tests) >= _LEAST_TESTS_ALONE]
        return set().union(*bad)

    def _with_partners_in(self, partners: set[str], host: str) -> list[_Pairing]:
        """Only a pairing whose other hosts are sound says something about this one."""
        return [pairing for pairing in self.pairings_of[host] if pairing.hosts - {host} <= partners]


def _are_bad(pairings: Sequence[_Pairing]) -> bool:
    bad = sum(pairing.is_bad for pairing in pairings)
    if bad == len(pairings):
        return bad >= _LEAST_PAIRINGS
    return bad >= max(_LEAST_MOSTLY_BAD, _MOSTLY_BAD_SHARE * len(pairings))


def _chance_of(pairings: Sequence[_Pairing], bad_share: float) -> float:
    """The probability of at least so many bad pairings, if each is bad by itself with the given one."""
    if bad_share in (0, 1):
        return bad_share
    count = len(pairings)
    chance = 0.0
    for bad in range(sum(pairing.is_bad for pairing in pairings), count + 1):
        log_of_ways = lgamma(count + 1) - lgamma(bad + 1) - lgamma(count - bad + 1)
        chance += exp(log_of_ways + bad * log(bad_share) + (count - bad) * log(1 - bad_share))
    return chance
