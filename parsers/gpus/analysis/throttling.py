"""Which GPUs lost clock speed, and why. An idle or power-capped GPU is healthy."""

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.gpus.analysis.samples import BUSY_FRAC, all_samples, of_busy_peers
from parsers.gpus.records import Slowdown

HEAT, POWER_BRAKE, HARDWARE, POWER_CAP = "heat", "power brake", "hardware slowdown", "power cap"
LIKELY_HEAT = "likely heat"
COSTLY_SHARE = 0.9  # of the usual clock
_UNEXPLAINED_SHARE = 0.85  # where no reason is logged; GPUs at their power cap differ by less
HOT_C = 80
_HOTTER_C = 10
_LASTING_POLLS = 3

_NO_THROTTLING = pd.DataFrame(
    columns=[
        "reason",
        "polls",
        "first_poll",
        "last_poll",
        "line",
        "sm_mhz",
        "usual_mhz",
        "temp_c",
        "since_s",
        "until_s",
    ]
)


def throttled_gpus(data: Data) -> pd.DataFrame:
    """A row for each `gpu` that was slowed down, with the polls in which it was."""
    samples = data.derived(all_samples)
    if samples.empty:
        return _NO_THROTTLING
    samples = samples.assign(usual_mhz=_usual_clocks(samples))
    samples["reason"] = _reasons(samples)
    slowed = samples.dropna(subset="reason").groupby("gpu")
    found = slowed.agg(
        reason=("reason", lambda reasons: reasons.mode().iloc[0]),
        polls=("poll", "size"),
        first_poll=("poll", "min"),
        last_poll=("poll", "max"),
        line=("line", "min"),
        sm_mhz=("sm_mhz", "median"),
        usual_mhz=("usual_mhz", "median"),
        temp_c=("temp_c", "max"),
        since_s=("wall_s", "min"),
        until_s=("wall_s", "max"),
    )
    all_polls = samples.groupby("gpu").size()[found.index]
    is_brief = found["polls"] < np.minimum(_LASTING_POLLS, all_polls)
    return found[~(is_brief & found["reason"].isin([HEAT, LIKELY_HEAT]))]


def _usual_clocks(samples: pd.DataFrame) -> "pd.Series[float]":
    """Its peers' at the time or, if they are slow too, its own best."""
    own_best = samples["sm_mhz"].where(samples["is_busy"]).groupby(samples["gpu"]).transform("max")
    peers = of_busy_peers(samples, "sm_mhz")
    is_behind_its_peers = samples["sm_mhz"] < COSTLY_SHARE * peers
    never_changes = ~(own_best > samples["sm_mhz"] / COSTLY_SHARE)
    return peers.where(is_behind_its_peers, own_best.mask(never_changes, samples["max_sm_mhz"]))


def _reasons(samples: pd.DataFrame) -> "pd.Series[str]":
    masks = samples["reasons"].fillna(0).to_numpy(int)
    share = samples["sm_mhz"] / samples["usual_mhz"]
    clock_is_unknown = samples["sm_mhz"].isna()
    by_software = (share < COSTLY_SHARE) | clock_is_unknown
    by_hardware = ~(share >= COSTLY_SHARE)
    conditions = {
        POWER_BRAKE: by_hardware & (masks & Slowdown.POWER_BRAKE > 0),
        HEAT: (by_hardware & (masks & Slowdown.HARDWARE_HEAT > 0))
        | (by_software & samples["is_busy"] & (masks & Slowdown.HEAT > 0)),
        HARDWARE: by_hardware & (masks & Slowdown.HARDWARE > 0),
        LIKELY_HEAT: samples["reasons"].isna() & _looks_slowed_by_heat(samples),
    }
    reasons = pd.Series(None, samples.index, "str")
    for reason, holds in reversed(conditions.items()):
        reasons[holds] = reason
    return reasons


def _looks_slowed_by_heat(samples: pd.DataFrame) -> "pd.Series[bool]":
    """Busy, hot and slow. So is a GPU at its power cap, but that one draws the most, and is like its peers."""
    is_slow = samples["sm_mhz"] < _UNEXPLAINED_SHARE * samples["usual_mhz"]
    most_power = samples.groupby("machine")["power_w"].transform("max")
    draws_less = samples["power_w"] < COSTLY_SHARE * most_power
    is_hotter = samples["temp_c"] >= of_busy_peers(samples, "temp_c", "lower") + _HOTTER_C
    is_not_capped = draws_less | (samples["power_w"].isna() & is_hotter)
    return (samples["util_frac"] >= BUSY_FRAC) & (samples["temp_c"] >= HOT_C) & is_slow & is_not_capped
