"""The rows of throughput.nccl and throughput.tests."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.throughput.records import COLLECTIVE_TESTS, TRANSFERS

_TEST = ["run", "test_line"]


def _tests(data: Data) -> pd.DataFrame:
    frame = data.records(COLLECTIVE_TESTS).astype({"run": "str", "test": "str", "gpu": "str"})
    return frame.assign(test_line=frame["line"])


def nccl(data: Data) -> pd.DataFrame:
    about = data.derived(_tests)[[*_TEST, "test", "ranks", "nodes", "gpu", "status"]]
    return data.records(TRANSFERS).astype({"run": "str"}).merge(about, how="left", on=_TEST)


def tests(data: Data) -> pd.DataFrame:
    """The peak is out of place, as is usual, unless the run measured in place only."""
    peaks = data.derived(nccl).groupby([*_TEST, "in_place"])["busbw_gb_s"].max().groupby(_TEST).first()
    return data.derived(_tests).merge(peaks.rename("peak_busbw_gb_s").reset_index(), how="left", on=_TEST)
