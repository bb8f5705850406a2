"""The rules that say what part of the job the verdict could not look at."""

from collections.abc import Iterator

import pandas as pd

from parsers.core.model.findings import Finding, rows_of
from parsers.core.tables.data import Data
from parsers.core.words import listed
from parsers.kernels.analysis.matching import Mismatch, match_collectives
from parsers.kernels.analysis.traces import events_of, tracks_of
from parsers.kernels.findings.wording import cursor_on, in_window, name_of, subject_of, track_row
from parsers.kernels.records import GRAPH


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
        left_out = listed(tracks_of(data)["member"][list(mismatch.tracks)])
        return f"so wait and lateness leave out {left_out}. Check that all traces are of the same steps."
    if mismatch.send_recv:
        reasons = "They are point-to-point, as between pipeline stages, or events are missing"
    else:
        reasons = "Events may be missing, the traces may be of different steps, or of groups that they do not name"
    return f"so they give no wait, lateness or straggler. {reasons}."


def hidden_kernels(data: Data) -> Iterator[Finding]:
    events, tracks = events_of(data), tracks_of(data)
    graph_names = [name for name in events["name"].cat.categories if name.startswith(GRAPH)]
    graphs = events[events["name"].isin(graph_names)]
    tracks = tracks.assign(graph_ns=graphs.groupby("track")["dur_ns"].sum())
    totals = tracks.groupby("run")[["graph_ns", "kernel_ns"]].sum().query("graph_ns > 0")
    for run, share in (totals["graph_ns"] / totals["kernel_ns"]).items():
        message = (
            f"{share:.0%} of the kernels' time is in CUDA graphs that were recorded as a whole. It counts as compute, "
            "and any communication or straggler within them cannot be seen. Profile with --cuda-graph-trace=node."
        )
        evidence = rows_of("kernels.compute", run=run)
        yield Finding(
            "info", str(run), "hidden_kernels", GRAPH, message, evidence, title="CUDA graphs hide their kernels"
        )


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
