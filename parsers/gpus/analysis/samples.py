"""Which GPU and which poll each sample is of, and what the GPU's peers did meanwhile."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.gpus.records import SAMPLES

BUSY_FRAC = 0.8
_DECIMALS = 3  # the tools write milliseconds
_WITHIN_A_POLL_S = 0.08  # between the rows of two GPUs
_REGULAR_SHARE = 0.9  # of the polls, for their rows' order to stand in for an index


def all_samples(data: Data) -> pd.DataFrame:
    """With `gpu` and `machine`, which number the GPUs and hosts of all runs, `poll` from 1, `time_s` and `is_busy`."""
    samples = data.records(SAMPLES)
    samples["index"] = samples["index"].fillna(_positions_in_polls(samples))
    for name in ("uuid", "index"):  # one file may have several tools' output
        samples["bus_id"] = samples["bus_id"].fillna(_only_address(samples, name))
    identity = samples[["run", "host", "bus_id"]].assign(uuid=samples["uuid"].mask(samples["bus_id"].notna()))
    identity["index"] = samples["index"].where(identity[["bus_id", "uuid"]].isna().all(axis=1))
    samples["gpu"] = identity.groupby(list(identity), dropna=False, sort=False).ngroup()
    samples["machine"] = samples.groupby(["run", "host"], dropna=False, sort=False).ngroup()
    samples["poll"] = samples.groupby("gpu").cumcount() + 1
    samples["time_s"] = (samples["wall_s"] - samples.groupby("run")["wall_s"].transform("min")).round(_DECIMALS)
    samples["is_busy"] = ~(samples["util_frac"] < BUSY_FRAC)
    return samples


def _only_address(samples: pd.DataFrame, name: str) -> "pd.Series[str]":
    """The address that other samples of that `uuid` or `index` have, if they agree."""
    addresses = samples.groupby(["run", "host", name], dropna=False)["bus_id"]
    return addresses.transform("first").where((addresses.transform("nunique") == 1) & samples[name].notna())


def _positions_in_polls(samples: pd.DataFrame) -> "pd.Series[int]":
    """Where a query names no GPU, each poll still lists them in order, within a few milliseconds."""
    nameless = samples[samples[["index", "bus_id", "uuid"]].isna().all(axis=1) & samples["wall_s"].notna()]
    polls = (~(nameless.groupby("run")["wall_s"].diff() <= _WITHIN_A_POLL_S)).cumsum()
    sizes = polls.groupby(polls).transform("size")
    is_usual = sizes == sizes.groupby(nameless["run"]).transform("max")
    is_regular = is_usual.groupby(nameless["run"]).transform("mean") >= _REGULAR_SHARE
    return polls.groupby(polls).cumcount()[is_regular & (sizes > 1)].astype("Int32")


def of_busy_peers(samples: pd.DataFrame, column: str, side: str = "higher") -> "pd.Series[float]":
    """For each sample, the middle value among the busy GPUs of its host in that poll, if there are several."""
    by_poll = samples[column].where(samples["is_busy"]).groupby([samples["machine"], samples["poll"]])
    middle = by_poll.transform("quantile", 0.5, interpolation=side)
    return middle.where(by_poll.transform("count") > 1)
