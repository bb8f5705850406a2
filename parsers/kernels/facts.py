"""What traces tell the overview about their job."""

from collections.abc import Iterator

from parsers.core.model.facts import Fact, Happening
from parsers.core.quantities import NS_PER_S
from parsers.core.readers.wall_clock import has_a_date
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.kernels.analysis.stragglers import suspects
from parsers.kernels.analysis.traces import tracks_of
from parsers.kernels.findings.straggler import stragglers
from parsers.kernels.findings.wording import track_row
from parsers.kernels.records import TRACKS


def facts(data: Data) -> Iterator[Fact]:
    tracks = tracks_of(data)
    for track in rows_in(tracks[["run", "host", "rank"]].dropna().drop_duplicates()):
        if track["host"]:
            yield Fact(Happening.RAN_ON, track["run"], track["host"], track["rank"])
    proven = data.derived(stragglers)
    for suspect in data.derived(suspects):
        if suspect.track in proven and suspect.cause and suspect.cause.kind == "slower kernels":
            finding = proven[suspect.track]
            about = (finding.run, finding.host, finding.rank, finding.key)
            device, wall_s = _device_of(data, suspect.track), _time_of(data, finding.run)
            yield Fact(Happening.COMPUTED_SLOWLY, *about, device=device, wall_s=wall_s)


def _time_of(data: Data, run: str) -> tuple[float, float] | None:
    tracks = data.records(TRACKS, "run", "origin_ns")
    origins_s = tracks.loc[tracks["run"] == run, "origin_ns"].astype(float) / NS_PER_S
    first, last = origins_s.min(), origins_s.max()
    return (first, last) if has_a_date(first) and has_a_date(last) else None


def _device_of(data: Data, number: int) -> int | None:
    """None if another rank that may be on its host has the same: each then sees only its own GPU, or hosts differ."""
    track, tracks = track_row(data, number), tracks_of(data)
    alike = tracks[(tracks["run"] == track["run"]) & (tracks["device"] == track["device"]).fillna(False)]
    on_its_host = alike[alike["host"].fillna("") == (track["host"] or "")]
    return track["device"] if on_its_host["member"].nunique() == 1 else None
