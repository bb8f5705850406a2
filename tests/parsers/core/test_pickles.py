"""Pickles as plain data. Those inside files are tested with the formats that have them."""

import pickle
from fractions import Fraction

import pytest

from parsers.core.errors import UnreadableError
from parsers.core.monitor import Monitor
from parsers.core.readers import pickles
from parsers.core.readers.pickles import Name, unpickle


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_plain_values_come_back_as_themselves(protocol):
    value = [None, True, 7, -70_000, 2**90, 0.5, "größe", (), (1, [2]), (1, 2, 3, 4)]
    data = pickle.dumps(value, protocol)
    pickled = unpickle(data + b"what follows", Monitor())
    assert pickled.value == value
    assert pickled.size == len(data)


def test_a_dict_keeps_its_pairs_and_a_call_is_only_written_down():
    value = unpickle(pickle.dumps({"rank": 3, "share": Fraction(1, 2)}), Monitor()).value
    assert value.function is None
    *first_three, call = value.pairs
    assert first_three == ["rank", 3, "share"]
    assert call.function == Name("fractions", "Fraction")
    assert call.arguments == (1, 2)


def test_every_prefix_is_cut_short():
    data = pickle.dumps({"entries": [{"op": "all_reduce", "sizes": [[4, 8]]}]}, protocol=2)
    for size in range(len(data)):
        with pytest.raises(UnreadableError, match=f"ends at byte {size}, within its pickle"):
            unpickle(data[:size], Monitor())


def test_damage_names_its_place():
    with pytest.raises(UnreadableError, match="its pickle is damaged before byte 2"):
        unpickle(b"N\xff.", Monitor())


def test_a_pickle_past_the_limit(monkeypatch):
    monkeypatch.setattr(pickles, "PICKLE_BYTES", 1 << 20)
    with pytest.raises(UnreadableError, match="larger than the limit of 1 MB"):
        unpickle(pickle.dumps(bytes(1 << 20)), Monitor())
