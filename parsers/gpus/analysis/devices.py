"""Each polled GPU in one row."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.gpus.analysis.samples import BUSY_FRAC, all_samples
from parsers.gpus.analysis.throttling import POWER_CAP, throttled_gpus
from parsers.gpus.records import Slowdown

_IDLE_FRAC = 0.05
_FEWEST_IDLE_POLLS = 5
_SAME_LOAD_FRAC = 0.2  # the mean utilisations of GPUs whose heat is compared differ by less
_FEWEST_PEERS = 3


def polled_gpus(data: Data) -> pd.DataFrame:
    """By `gpu`."""
    samples = data.derived(all_samples)
    samples = samples.assign(
        busy_mhz=samples["sm_mhz"].where(samples["is_busy"]),
        is_capped=samples["reasons"].fillna(0).to_numpy(int) & Slowdown.POWER_CAP > 0,
        xid=samples["last_xid"].where(samples["last_xid"] > 0),
        is_faulty=samples["failure"].notna() | (samples["uncorrected"] > 0) | (samples["last_xid"] > 0),
    )
    samples["fault_line"] = samples["line"].where(samples["is_faulty"])
    gpus = samples.groupby("gpu").agg(
        **{name: (name, "first") for name in ("run", "file", "line", "machine", "host", "index", "bus_id", "name")},
        samples=("poll", "size"),
        mean_util_frac=("util_frac", "mean"),
        mean_temp_c=("temp_c", "mean"),
        max_temp_c=("temp_c", "max"),
        mean_power_w=("power_w", "mean"),
        max_memory_mib=("memory_mib", "max"),
        min_sm_mhz=("busy_mhz", "min"),
        lowest_mhz=("sm_mhz", "min"),
        is_capped=("is_capped", "any"),
        uncorrected=("uncorrected", "max"),
        remap_pending=("remap_pending", "any"),
        remap_failed=("remap_failed", "any"),
        link_width=("link_width", "max"),  # an idle GPU may narrow its link
        max_link_width=("max_link_width", "max"),
        last_xid=("xid", "last"),
        failure=("failure", "last"),
        fault_line=("fault_line", "min"),
    )
    gpus["min_sm_mhz"] = gpus["min_sm_mhz"].fillna(gpus["lowest_mhz"])
    capped = pd.Series(POWER_CAP, gpus.index).where(gpus["is_capped"])
    gpus["throttle"] = data.derived(throttled_gpus)["reason"].reindex(gpus.index).astype("str").fillna(capped)
    gpus["peers_temp_c"] = _peers_temperatures(gpus)
    gpus["widest_link"] = gpus.groupby("machine")["link_width"].transform("max")
    gpus["peers"] = gpus.groupby("machine")["samples"].transform("size") - 1
    gpus["idle_from_poll"] = _idle_alone_from(samples)
    return gpus


def _peers_temperatures(gpus: pd.DataFrame) -> "pd.Series[float]":
    """The median on its host, where most GPUs there have the same load as it has."""
    by_machine = gpus.groupby("machine")
    has_other_load = (gpus["mean_util_frac"] - by_machine["mean_util_frac"].transform("median")).abs() > _SAME_LOAD_FRAC
    has_peers = by_machine["mean_temp_c"].transform("count") > _FEWEST_PEERS
    return by_machine["mean_temp_c"].transform("median").where(has_peers & ~has_other_load)


def _idle_alone_from(samples: pd.DataFrame) -> "pd.Series[float]":
    """The poll from which a GPU that had been busy idles to the end, while most of its peers are busy."""
    by_gpu = samples.groupby("gpu")
    last_active = samples["poll"].where(~(samples["util_frac"] <= _IDLE_FRAC)).groupby(samples["gpu"]).transform("max")
    busy_share = (samples["util_frac"] >= BUSY_FRAC).groupby([samples["machine"], samples["poll"]]).transform("mean")
    has_worked = by_gpu["util_frac"].transform("max") >= BUSY_FRAC
    idle = samples.assign(busy_share=busy_share)[has_worked & (samples["poll"] > last_active)].groupby("gpu")
    is_alone = (idle["busy_share"].median() >= 1 / 2) & (idle.size() >= _FEWEST_IDLE_POLLS)
    return idle["poll"].min()[is_alone].astype(float)
