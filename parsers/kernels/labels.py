"""Short names of tracks, kernels and messages, for charts and findings."""

from parsers.core.model.symbols import short_names
from parsers.core.model.views import Row
from parsers.core.quantities import SIZE, quantity
from parsers.core.tables.data import Data
from parsers.kernels.analysis.traces import events_of, tracks_of


def track_labels(data: Data) -> list[str]:
    """Labels such as `rank 3`, or `rank 3 w1` in a run with several windows."""
    tracks = tracks_of(data)
    labels = tracks["label"].where(tracks["member"].notna(), "?")
    several_windows = tracks.groupby("run")["window"].transform("max") > 0
    return labels.mask(several_windows, labels + " w" + tracks["window"].astype("str")).tolist()


def short_kernel_names(data: Data) -> dict[str, str]:
    return short_names(events_of(data)["name"].cat.categories)


def message_name(row: Row) -> str:
    """Such as `all_reduce of 25 MiB`."""
    op = row["op"] or "communication"
    return op if row["bytes"] is None else f"{op} of {quantity(row['bytes'], SIZE)}"
