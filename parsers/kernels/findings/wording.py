"""How findings name a track, a kernel and a time, and point to a track's rows."""

from parsers.core.model.views import Row
from parsers.core.quantities import quantity
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.kernels.analysis.losses import Loss
from parsers.kernels.analysis.traces import NS_PER_MS, tracks_of

_LEAST_IN_MS = 0.1


def track_row(data: Data, track: int) -> Row:
    return next(rows_in(tracks_of(data).loc[[track]]))


def subject_of(track: Row) -> str:
    return "" if track["member"] is None else str(track["member"])


def name_of(track: Row) -> str:
    return str(track["label"])


def opening_name_of(track: Row) -> str:
    """The name as it begins a sentence. A host's or a file's name in it keeps its case."""
    name = name_of(track)
    return name[0].upper() + name[1:]


def in_window(data: Data, track: Row) -> str:
    """Words such as ` in window 2`, or none if the track's run has only one window."""
    tracks = tracks_of(data)
    windows = tracks["window"][tracks["run"] == track["run"]]
    return f" in window {track['window']}" if windows.any() else ""


def cursor_on(track: Row) -> dict[str, object]:
    """The values by which to find the track's rows within its run."""
    key = "member" if track["rank"] is None else "rank"
    return {key: track[key], "window": track["window"]}


def on_which_rank(data: Data, track: Row) -> str:
    """Words such as ` on rank 3 in window 2`, or none if the run has no other track."""
    if (tracks_of(data)["run"] == track["run"]).sum() == 1:
        return ""
    return f" on {name_of(track)}{in_window(data, track)}"


def how_much(loss: Loss) -> str:
    lost, span = (quantity(loss.per_step(total), "ms") for total in (loss.lost_ms, loss.span_ms))
    return f"{loss.share:.0%} of {'a step' if loss.steps else 'the trace'} ({lost} of {span})"


def in_ms(nanoseconds: float) -> str:
    milliseconds = nanoseconds / NS_PER_MS
    if milliseconds < _LEAST_IN_MS:
        return quantity(milliseconds, "ms")
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"
