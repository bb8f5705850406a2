"""How findings name a track, a kernel and a time, and point to a track's rows."""

from parsers.core.model.symbols import short_names
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.kernels.analysis.traces import NS_PER_MS, events_of, tracks_of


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


def short_kernel_names(data: Data) -> dict[str, str]:
    return short_names(events_of(data)["name"].cat.categories)


def in_ms(nanoseconds: float) -> str:
    milliseconds = nanoseconds / NS_PER_MS
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"
