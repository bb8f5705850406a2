import pandas as pd
import pytest

from parsers.core.model.columns import BYTES, MILLISECONDS, NUMBER, SECONDS, Column
from parsers.core.tables.table import Table
from tui.text.cells import cell_writer
from tui.text.small_charts import sparkline


@pytest.mark.parametrize(
    ("type", "values", "texts"),
    [
        (NUMBER, [64576.0, 0.008, -15.780861], ["64,576", "0.008", "-15.78"]),
        (NUMBER, [1.5, 2.25, 3.14159], ["1.500", "2.250", "3.142"]),
        (NUMBER, [1.00012, 1.00034], ["1.0001", "1.0003"]),
        (MILLISECONDS, [46.912, 0.0412, 999.9], ["46.9 ms", "41.2 µs", "1.00 s"]),
        (SECONDS, [41, 11160.5], ["41 s", "3.10 h"]),
        (BYTES, [8, 1 << 30], ["8 B", "1 GiB"]),
    ],
)
def test_numbers_have_few_digits_and_a_unit_that_fits(type, values, texts):
    column = Column("x", type, "")
    write = cell_writer(Table("t", pd.DataFrame({"x": values}), (column,)), column)
    assert list(map(write, values)) == texts


def test_a_sparkline_does_not_make_much_of_little():
    assert sparkline([3, 2, 1, float("nan")], 4) == "▇▄▁×"
    assert set(sparkline([100, 99, 98], 3)) == {"▄"}
