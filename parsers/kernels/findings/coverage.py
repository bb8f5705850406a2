"""The rules `unmatched_ranks` and `missing_ranks`, which say what part of the job the verdict could not look at."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import Finding, rows_of
from parsers.core.tables.data import Data
from parsers.core.words import listed
from parsers.kernels.analysis.matching import Mismatch, match_collectives
from parsers.kernels.analysis.traces import tracks_of
from parsers.kernels.findings.wording import cursor_on, in_window, name_of, subject_of, track_row


def unmatched_ranks(data: Data) -> Iterator[Finding]:
    for mismatch in data.derived(match_collectives).mismatches:
        track = track_row(data, mismatch.worst_track)
        reference = track_row(data, mismatch.reference_track)
        kernels = "SendRecv kernels" if mismatch.send_recv else "communication kernels"
        in_group = "" if mismatch.group is None else f" in group {mismatch.group}"
        message = (
            f"Only {mismatch.worst_pairs:,} of {name_of(track)}'s {mismatch.worst_calls:,} {kernels}"
            f"{in_group}{in_window(data, track)} "
            f"line up with the {mismatch.reference_calls:,} of {name_of(reference)}, {_consequence(data, mismatch)}"
        )
        evidence = rows_of("kernels.calls", cursor_on(track), run=track["run"], **{"class": "comm"})
        yield Finding(
            severity="info",
            run=track["run"],
            rule="unmatched_ranks",
            subject=subject_of(track),
            message=message,
            evidence=evidence,
            title=f"The collectives of {name_of(track)} do not line up",
            rank=track["rank"],
            host=track["host"] or None,
        )


def _consequence(data: Data, mismatch: Mismatch) -> str:
    if not mismatch.whole_pool:
        left_out = listed(tracks_of(data)["rank_or_device"][list(mismatch.tracks)])
        return f"so wait and lateness leave out {left_out}. Check that all traces are of the same steps."
    if mismatch.send_recv:
        reasons = "They are point-to-point, as between pipeline stages, or events are missing"
    else:
        reasons = "Events may be missing, the traces may be of different steps, or of groups that they do not name"
    return f"so they give no wait, lateness or straggler. {reasons}."


def missing_ranks(data: Data) -> Iterator[Finding]:
    for _, window in tracks_of(data).dropna(subset="rank").groupby(["run", "window"]):
        world_size = window["world_size"].max()
        if pd.isna(world_size):
            continue
        traced = set(window["rank"])
        absent = [rank for rank in range(world_size) if rank not in traced]
        if not absent:
            continue

        track = track_row(data, window.index[0])
        present = world_size - len(absent)
        verb = "has" if present == 1 else "have"
        message = (
            f"{present:,} of {world_size:,} ranks {verb} a trace here{in_window(data, track)}; "
            f"absent: {listed(absent)}. A straggler among those cannot be seen. Put every rank's trace in one folder."
        )
        evidence = rows_of("kernels.ranks", run=track["run"])
        title = f"No trace of {len(absent):,} of {world_size:,} ranks"
        yield Finding("info", track["run"], "missing_ranks", listed(absent), message, evidence, title=title)
