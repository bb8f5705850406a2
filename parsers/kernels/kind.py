"""The kind `kernels`."""

import re

from parsers.core.model.views import Kind
from parsers.core.tables.data import Data, folder_of
from parsers.core.words import counted
from parsers.kernels.analysis import comparison
from parsers.kernels.analysis.contents import communicates
from parsers.kernels.analysis.traces import tracks_of
from parsers.kernels.breakdown import breakdowns, change_in_the_step
from parsers.kernels.facts import facts
from parsers.kernels.findings import findings
from parsers.kernels.timeline import timeline_of_all_ranks
from parsers.kernels.views.events import CALLS, GAPS
from parsers.kernels.views.ranks import COLLECTIVES, RANKS, STEPS
from parsers.kernels.views.totals import CATEGORIES, COMMUNICATION, COMPUTE, NCCL, OPERATORS, RANGES

_FOLDER_OF_ONE_RANK = re.compile(r"(?:^|/)(?:rank|worker)[-_]?\d+$")


def _run_of(file: str) -> str:
    """The folder or, where each rank has a folder of its own, the one above."""
    folder = folder_of(file)
    return folder_of(folder) if _FOLDER_OF_ONE_RANK.search(folder) else folder


def _summary(data: Data) -> str:
    tracks = tracks_of(data)
    count = len(tracks[["run", "member"]].drop_duplicates())
    summary = counted(count, "rank" if tracks["rank"].notna().any() else "GPU")
    if tracks["window"].any():
        summary += f", {tracks['window'].max() + 1} windows"
    return summary


KIND = Kind(
    "kernels",
    views=(NCCL, RANKS, COMPUTE, STEPS, GAPS, CATEGORIES, OPERATORS, RANGES, COMMUNICATION, COLLECTIVES, CALLS),
    inputs="PyTorch profiler traces (JSON), Nsight Systems SQLite exports and xformers' kernels_*.csv",
    findings=findings,
    facts=facts,
    opening_view=lambda data: (NCCL if communicates(data) else COMPUTE).name,
    run_of=_run_of,
    summary=_summary,
    setup=comparison.setup,
    compared=change_in_the_step,
    breakdowns=breakdowns,
    timeline=timeline_of_all_ranks,
)
