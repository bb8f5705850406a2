"""A server's periodic lines, each with the preemptions that came before it."""

import numpy as np
import pandas as pd

from parsers.core.readers.wall_clock import seconds_between
from parsers.core.tables.data import Data
from parsers.throughput.records import PREEMPTIONS, SERVER_LINES


def server_lines(data: Data) -> pd.DataFrame:
    frame = data.records(SERVER_LINES)
    start_s = frame.groupby("run")["wall_s"].transform("first")
    frame["time_s"] = frame["wall_s"] - start_s
    is_next_year = frame["time_s"] < 0  # vLLM writes none
    frame.loc[is_next_year, "time_s"] = list(map(seconds_between, start_s[is_next_year], frame["wall_s"][is_next_year]))

    # Some versions of vLLM log no preemptions at all, so a log without any does not show that there were none.
    counts = np.where(frame["phase"].notna(), 0, np.nan)
    rows_of_engine = frame.groupby(["run", "engine"]).indices
    for engine, notices in data.records(PREEMPTIONS).groupby(["run", "engine"]):
        if engine in rows_of_engine:
            own = np.asarray(rows_of_engine[engine])
            following = np.searchsorted(frame["line"].to_numpy()[own], notices["line"]).clip(max=len(own) - 1)
            counts[own] = np.bincount(following, notices["count"].to_numpy(float), len(own))
    return frame.assign(preemptions=counts)
