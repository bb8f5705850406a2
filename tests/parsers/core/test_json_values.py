from math import isnan

import pytest

from parsers.core.readers.json_values import JSON_DEPTH, flattened, has_json_object, json_at, json_object, storable
from parsers.core.readers.line_reader import MalformedError


def test_a_value_is_read_from_the_middle_of_a_line():
    assert json_at('got {"a": [1]} and more', 4) == ({"a": [1]}, 14)


def test_nan_and_very_long_integers_are_floats():
    record = json_object(f' {{"a": NaN, "b": {"9" * 5000}}}')
    assert isnan(record["a"])
    assert record["b"] == float("inf")


@pytest.mark.parametrize(("text", "cause"), [('{"a": 1', "damaged or cut short"), ("[1]", "expected a JSON object")])
def test_what_is_no_object_is_refused_with_the_cause(text, cause):
    with pytest.raises(MalformedError, match=cause):
        json_object(text)


@pytest.mark.parametrize("depth", [JSON_DEPTH + 1, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(MalformedError, match="deeper than the limit of 64"):
        json_at("[" * depth + "]" * depth)


@pytest.mark.parametrize("text", ["[" * JSON_DEPTH + "]" * JSON_DEPTH, str([[]] * 100), f'["{"[" * 100}"]'])
def test_only_the_depth_counts_and_not_the_brackets(text):
    assert json_at(text)[1] == len(text)


def test_has_json_object():
    assert has_json_object('TAG {"a": 1} more')
    assert not has_json_object('TAG {"a": {"b": 1}')
    assert not has_json_object("TAG 1")


def test_flattened():
    value = {"a": {"b": 1}, "one": [2], "two": [3, 4]}
    assert dict(flattened("x", value)) == {"x_a_b": 1, "x_one": [2], "x_two": [3, 4]}
    assert dict(flattened("", value, lists=True)) == {"a_b": 1, "one": 2, "two_0": 3, "two_1": 4}


def test_storable():
    assert storable("abcdef", 3) == "abc"
    assert storable("é\ud800", 3) == "é?"
