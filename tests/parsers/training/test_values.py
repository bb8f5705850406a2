import pytest

from parsers.core.readers.numbers import leading_number, number_of


@pytest.mark.parametrize("read", [number_of, leading_number])
def test_a_separator_character_beside_a_number(read):
    assert read("2.9\x1e ") == 2.9
