"""The rule `slow_kernel`: a kernel that takes much longer on one rank than on its peers."""

from collections.abc import Iterator

from parsers.core.model.findings import Finding, rows_of
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.core.words import counted
from parsers.kernels.analysis.causes import slow_kernels
from parsers.kernels.analysis.traces import NS_PER_MS
from parsers.kernels.findings.straggler import stragglers
from parsers.kernels.findings.wording import cursor_on, in_ms, in_window, name_of, track_row
from parsers.kernels.labels import short_kernel_names

_MOST_IN_A_WINDOW = 3


def slow_kernel(data: Data) -> Iterator[Finding]:
    """A warning on a straggler, and otherwise only an info: ranks may well have inputs of different sizes."""
    worst = slow_kernels(data).groupby("window_id").head(_MOST_IN_A_WINDOW)
    for kernel in rows_in(worst):
        track = track_row(data, kernel["track"])
        name = data.derived(short_kernel_names)[kernel["name"]]
        ratio = kernel["median"] / kernel["usual"]
        message = (
            f"{name} is {ratio:.1f}× slower on {name_of(track)}{in_window(data, track)}: "
            f"a median of {in_ms(kernel['median'])} over {counted(kernel['calls'], 'call')}, "
            f"against {in_ms(kernel['usual'])} on {counted(kernel['peers'], 'other')}. "
            "Compare the sizes of its inputs, then the GPUs."
        )
        straggler = data.derived(stragglers).get(kernel["track"])
        extra_ms = kernel["extra_ns"] / max(1, len(track["steps"])) / NS_PER_MS
        yield Finding(
            severity="warning" if straggler else "info",
            run=track["run"],
            rule="slow_kernel",
            subject=kernel["name"],
            message=message,
            evidence=rows_of("kernels.calls", cursor_on(track), run=track["run"], name=kernel["name"]),
            title=f"{name} is {ratio:.1f}× slower on {name_of(track)}",
            rank=track["rank"],
            host=track["host"] or None,
            gain_ms=min(extra_ms, straggler.gain_ms) if straggler else extra_ms,
        )
