"""What makes two runs comparable: times for one step of one rank, and what they ran on."""

import pandas as pd

from parsers.core.data import Data
from parsers.kernels import statistics
from parsers.kernels.job import NS_PER_MS, events, tracks
from parsers.kernels.records import COMM, COMPUTE


def nccl_per_step(data: Data) -> pd.DataFrame:
    return _names_per_step(data, COMM)


def compute_per_step(data: Data) -> pd.DataFrame:
    return _names_per_step(data, COMPUTE)


def _step_counts(data: Data) -> "pd.Series[int]":
    """For each track with GPU events. A trace without step marks counts as one step."""
    return events(data).groupby("track")["step"].nunique().clip(lower=1)


def _within_steps(data: Data, kernels: pd.DataFrame) -> pd.DataFrame:
    """Work left over from before the first step would weigh more in a short trace than in a long one."""
    unmarked = tracks(data)["first_step"].isna().to_numpy()[kernels["track"]]
    return kernels[kernels["step"].notna() | unmarked]


def _names_per_step(data: Data, category: int) -> pd.DataFrame:
    owners, counts = tracks(data), _step_counts(data)
    kernels = _within_steps(data, statistics.kernels_of(data, category))
    rows = statistics.by_name(data, kernels)
    traced = owners.loc[counts.index].assign(steps=counts).groupby("run")
    rank_steps = rows["run"].map(traced["steps"].sum()).astype(float)
    rows["std_ms"] *= rows["run"].map(traced["member"].nunique(dropna=False)).astype(float) / rank_steps
    rows["calls"] = rows["calls"] / rank_steps
    rows["total_ms"] /= rank_steps
    rows = rows.join(_standard_errors(kernels.join(owners[["run", "window"]], on="track")), on=["run", "name"])
    return rows.assign(total_error_ms=(rows["total_error_ms"] / rank_steps).fillna(0))


def _standard_errors(kernels: pd.DataFrame) -> "pd.Series[float]":
    """Of each name's total, from how it varies between steps. How it varies between ranks is no noise."""
    steps = kernels.groupby(["run", "name", "window", "step"], dropna=False)["dur_ns"].sum().groupby(["run", "name"])
    errors = steps.std() * steps.size() ** 0.5 / NS_PER_MS
    return errors.rename("total_error_ms")


def ranks_per_step(data: Data) -> pd.DataFrame:
    rows = _keyed_by_rank(data.derived(statistics.ranks))
    sums = ["kernels", "comm_calls", "comm_ms", "compute_ms", "wait_ms", "lateness_ms", "last_arrivals"]
    rows[sums] = rows[sums].astype(float).div(rows["track"].map(_step_counts(data)), axis=0)
    return rows


def _keyed_by_rank(rows: pd.DataFrame) -> pd.DataFrame:
    """A rank is the same rank on another device."""
    return rows.assign(device=rows["device"].where(rows["rank"].isna()))


def setup(data: Data) -> dict[str, str]:
    owners = tracks(data)
    sizes = owners["world_size"].dropna()
    facts = {
        "GPU": ", ".join(sorted(owners["gpu"].dropna().unique())),
        "world size": str(sizes.max() if len(sizes) else owners["member"].nunique(dropna=False)),
        "times are per": "step" if owners["first_step"].notna().any() else "trace, which has no step marks",
    }
    return {name: value for name, value in facts.items() if value}
