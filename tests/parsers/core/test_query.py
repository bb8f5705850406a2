import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsers import GpulensError
from parsers.core.model.columns import BOOLEAN, FRACTION, INTEGER, TEXT, Column
from parsers.core.model.terms import Term, format_terms, parse_terms
from parsers.core.model.views import Sort
from parsers.core.natural_order import naturally_sorted
from parsers.core.tables.query import Query
from parsers.core.tables.sorting import natural_ranks
from parsers.core.tables.table import Table

TABLE = Table(
    "test",
    pd.DataFrame(
        {
            "name": pd.Categorical(["b.10", "AllReduce", None, "b.2", "a (1, 2)"]),
            "rank": pd.array([3, None, 1, 3, 0], "Int64"),
            "share": [0.5, 0.25, float("nan"), float("inf"), -1.0],
            "bad": [True, False, False, True, False],
        }
    ),
    (Column("name", TEXT, ""), Column("rank", INTEGER, ""), Column("share", FRACTION, ""), Column("bad", BOOLEAN, "")),
)


@pytest.mark.parametrize(
    ("terms", "rows"),
    [
        ("rank=3", [0, 3]),
        ("rank = 3 share<1", [0]),
        ("rank!=3", [1, 2, 4]),
        ("rank>=1 rank<=1", [2]),
        ("rank=", [1]),
        ("share!=", [0, 1, 3, 4]),
        ("share>30%", [0, 3]),
        ("share=inf", [3]),
        ("name~allreduce", [1]),
        ("name!~B.", [1, 2, 4]),
        ("name=allreduce", [1]),
        ("name>b.3", [0]),
        ("name='a (1, 2)'", [4]),
        ("REDUCE", [1]),
        (".*", []),
        ("bad=true", [0, 3]),
        ("__import__('os')", []),
    ],
)
def test_filters(terms, rows):
    assert Query(parse_terms(terms)).apply(TABLE).frame.index.tolist() == rows


@pytest.mark.parametrize(
    ("terms", "message"),
    [("rnk=3", "Its columns are name, rank, share, bad"), ("rank>x", "holds numbers"), ("name='a", "not closed")],
)
def test_a_wrong_filter_says_why(terms, message):
    with pytest.raises(GpulensError, match=message):
        Query(parse_terms(terms)).apply(TABLE)


@pytest.mark.parametrize("top", [None, 2, 4])
@pytest.mark.parametrize(
    ("sort", "rows"),
    [
        (Sort("name"), [4, 1, 3, 0, 2]),
        (Sort("name", True), [0, 3, 1, 4, 2]),
        (Sort("rank"), [4, 2, 0, 3, 1]),
        (Sort("rank", True), [0, 3, 2, 4, 1]),
        (Sort("share", True), [3, 0, 1, 4, 2]),
    ],
)
def test_sorting_is_stable_with_empty_cells_last(sort, rows, top):
    assert Query(sort=sort, top=top).apply(TABLE).frame.index.tolist() == rows[:top]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.from_regex(r"([a-c.]{0,2}[1-9][0-9]{0,3}){1,3}[a-c]?", fullmatch=True), unique=True))
def test_natural_order(texts):
    def key(text):
        return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", text)]

    ranks = dict(zip(texts, natural_ranks(pd.Series(texts, dtype="str")), strict=True))
    assert sorted(texts, key=ranks.get) == sorted(texts, key=key)
    assert naturally_sorted(texts) == sorted(texts, key=key)


def test_leading_zeros_do_not_change_a_numbers_place():
    texts = ["step-007", "step-7", "step-10", "step-0200"]
    assert natural_ranks(pd.Series(texts, dtype="str")).tolist() == [1, 2, 3, 4]
    assert naturally_sorted(reversed(texts)) == texts


@settings(derandomize=True, database=None)
@given(st.lists(st.builds(Term, st.just("name"), st.sampled_from(["=", "!=", "~", ">="]), st.text(" '\"\\=~<a$#"))))
def test_terms_survive_being_written_out(terms):
    assert parse_terms(format_terms(terms)) == tuple(terms)
