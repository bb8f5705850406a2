import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from parsers.core.model.figures import (
    Bars,
    Heatmap,
    Histogram,
    Lane,
    LineChart,
    Mark,
    OverlaidHistograms,
    Series,
    Timeline,
)
from tui.charts import Controls, draw
from tui.charts.histogram import wants_log_counts
from tui.charts.lines import smoothed
from tui.charts.timeline import coverage


def text_of(figure, width=80, height=12, **controls):
    return [line.plain for line in draw(figure, width, height, Controls(**controls))]


def test_a_histograms_bars_stand_where_and_as_tall_as_its_values():
    title, *rows, _ = text_of(Histogram("t", np.array([0.0] * 80 + [10.0] * 40)))
    assert "n=120 p50 0 p99 10" in title
    heights = [sum(row[x] == "█" for row in rows) for x in range(6, 80)]
    assert (max(heights[:10]), max(heights[10:-10]), max(heights[-10:])) == (10, 0, 5)


def test_one_outlier_among_a_million_is_visible():
    assert "▁" in text_of(Histogram("t", np.append(np.zeros(1_000_000), 1)))[-2][-10:]


@pytest.mark.parametrize(("counts", "log"), [([30, 29, 10, 1], True), ([29, 29, 10, 1], False)])
def test_counts_turn_logarithmic_at_three_times_the_third_tallest(counts, log):
    assert wants_log_counts(np.array(counts)) is log


def test_a_one_step_spike_among_a_million_points_is_visible():
    y = np.ones(1_000_000)
    y[750_001] = 9
    top = text_of(LineChart("t", [Series("a", np.arange(len(y)), y)], "step"))[1]
    assert top.lstrip().startswith("9┤")
    assert [x for x, glyph in enumerate(top[6:]) if glyph != " "] in ([54], [55], [54, 55])


def test_a_crowded_legend_keeps_what_tells_the_names_apart():
    series = [Series(f"runs/result_{n}.txt", np.arange(2), np.arange(2) + n) for n in range(10, 16)]
    assert text_of(LineChart("t", series, "step"))[-1].split()[1::2] == ["10", "11", "12", "13", "14", "15"]


def test_smoothing_is_a_centred_mean():
    assert smoothed(np.array([0.0, 0, 9, 0, 0]), 3).tolist() == [0, 3, 3, 3, 0]


def test_a_straggler_among_1024_ranks_is_named():
    lateness = np.random.default_rng(0).exponential(0.02, (1024, 500))
    lateness[777] += 1
    rows = text_of(Heatmap("t", lateness, [f"rank {n}" for n in range(1024)], list(map(str, range(500)))))
    assert [row.split()[1] for row in rows[1:-2] if "█" in row] == ["777"]


def test_timeline_coverage():
    lane = Lane("s", np.array([0.5, 2.0]), np.array([1.25, 4.0]), np.array([0, 1]))
    assert coverage(lane, 2, np.arange(5.0)).tolist() == [[0.5, 0.25, 0, 0], [0, 0, 1, 1]]


def test_a_timeline_zooms_and_pans():
    figure = Timeline("t", [Lane("s", np.array([0.0, 50]), np.array([50.0, 100]), np.array([0, 1]))], ["a", "b"])
    lanes = [set(text_of(figure, **controls)[1][4:]) for controls in ({}, {"level": 1}, {"level": 1, "pan": 0.5})]
    assert lanes == [{"█", "▓"}, {"█"}, {"▓"}]


@example(np.array([1e305, 1e308]), 80, 10, 0, "")
@example(np.array([-1e308]), 80, 10, 0, "")
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.floats(), max_size=6).map(lambda values: np.array(values, float)),
    st.integers(1, 120),
    st.integers(1, 14),
    st.integers(0, 3),
    st.text(max_size=200),
)
def test_any_numbers_and_labels_fit_any_size(values, width, height, log, label):
    histogram = Histogram(label, values, marks=[Mark(x, label) for x in values[:1]], log_counts=None)
    for figure in (
        histogram,
        OverlaidHistograms(label, {label: histogram, "b": histogram}),
        LineChart(label, [Series(label, values, values[::-1])] * 2, label, log_x=log > 1),
        Bars(label, [label] * len(values), {label: values, "b": values}),
        Heatmap(label, values[None, :], [label], [label] * len(values)),
    ):
        lines = draw(figure, width, height, Controls(log=log))
        assert 1 <= len(lines) <= height
        assert all(line.cell_len <= width and "\x1b" not in line.plain for line in lines)
