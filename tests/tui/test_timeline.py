"""Working in the timeline, by keys. Times in the traces are in µs."""

import pytest

from tests.parsers.kernels.traces import ALL_REDUCE, event, kernel, launch, step, write, write_job
from tests.tui.driver import exploring

OPEN_THE_FIRST_CALL = ("enter", "enter")  # from a kernel to its calls, and from there into time


@pytest.fixture
def trace(tmp_path):
    events = [step(1, 1000, 9000), event("user_annotation", "forward", 1000, 5000)]
    for number, name in enumerate(["gemm", "softmax", "dropout"], start=1):
        start = 2000 * number
        events += [event("cpu_op", f"aten::{name}", start - 900, 800), launch(start - 200, number)]
        events.append(kernel(f"{name}_kernel", start, 1000, correlation=number))
    return write(tmp_path / "t.json", events)


def lane(user, label):
    return next(line.partition("│")[2] for line in user.lines if line.partition("│")[0].strip(" ▸") == label)


def selected(user):
    return next(line for line in user.lines if line.startswith("─")).strip("─ ")


async def test_the_cursor_steps_through_events_and_lanes(trace):
    async with exploring(trace) as user:
        await user.press(*OPEN_THE_FIRST_CALL)
        assert "◆gemm_kernel" in lane(user, "stream 7")
        assert "forward" in lane(user, "host ranges")
        await user.press("right")
        assert selected(user).startswith("stream 7  softmax_kernel")
        assert "from aten::softmax" in user.words
        await user.press("up", "up", "up", "home")
        assert selected(user).startswith("host operators  aten::gemm")
        assert "launches 1 kernel of 1 ms" in user.words
        await user.press("left")
        assert "It goes no further." in user.screen


async def test_zooming_keeps_the_event_in_its_place(trace):
    def place():
        cells = lane(user, "stream 7")
        return cells.index("◆"), cells.rindex("▏")

    async with exploring(trace, size=(120, 24)) as user:
        await user.press(*OPEN_THE_FIRST_CALL, "a")
        before = place()
        await user.press("z")
        assert "4.5 ms of 9 ms" in user.lines[0]
        assert place()[0] < before[0]
        assert "dropout_kernel" not in user.screen
        await user.press("Z")
        assert place() == before


async def test_enter_leads_to_the_events_row_and_escape_back(trace):
    async with exploring(trace) as user:
        await user.press(*OPEN_THE_FIRST_CALL, "end", "enter")
        assert user.row["name"] == "dropout_kernel"
        await user.press("escape")
        assert selected(user).startswith("stream 7  dropout_kernel")
        await user.press("down", "enter")
        assert (user.row["dur_ms"], user.row["next_kernel"]) == (1, "dropout_kernel")


async def test_ranks_line_up_although_their_clocks_differ(tmp_path):
    def events(clock, work):
        for start in range(clock, clock + 40_000, 4000):
            yield from (kernel("gemm", start, work), kernel(ALL_REDUCE, start + work, 3900 - work))

    job = write_job(tmp_path, [list(events(10**6, 1000)), list(events(10**6 + 1700, 3000))])
    async with exploring(job, size=(120, 24)) as user:
        await user.press(*OPEN_THE_FIRST_CALL, "right", "Z")
        assert "on aligned clocks" in user.lines[0]
        own, other = lane(user, "stream 7"), lane(user, "rank 1 stream 7")
        assert other[own.index("◆") :].startswith("▏gemm")


@pytest.mark.parametrize("size", [(40, 10), (12, 4)])
async def test_a_tiny_pane(trace, size):
    async with exploring(trace) as user:
        await user.press(*OPEN_THE_FIRST_CALL)
        await user.resize(*size)
        await user.press("right", "z", "f", "up", "down")
        await user.resize(80, 24)
        assert "softmax_kernel" in selected(user)
