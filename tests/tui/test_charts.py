from collections import defaultdict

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
from parsers.core.tables.overlay import difference, overlaid
from tui.charts import Controls, draw
from tui.charts.axes import brief
from tui.charts.bins import wants_log_counts
from tui.charts.curves import Curves, smoothed
from tui.charts.drawing import legend
from tui.charts.timeline import coverage


def text_of(figure, width=80, height=12, **controls):
    return [line.plain for line in draw(figure, width, height, Controls(**controls))]


def test_a_histograms_bars_stand_where_and_as_tall_as_its_values():
    title, *rows, _ = text_of(Histogram("t", np.array([0.0] * 80 + [10.0] * 40)))
    assert "n 120 · p50 0 · p99 10" in title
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
    assert [x for x, glyph in enumerate(top[6:]) if glyph != " "] in ([54], [55], [54, 55])


def test_a_crowded_legend_keeps_what_tells_the_names_apart():
    series = [Series(f"runs/result_{n}.txt", np.arange(2), np.arange(2) + n) for n in range(10, 16)]
    assert text_of(LineChart("t", series, "step"))[-1].split()[1::2] == [f"result_{n}" for n in range(10, 16)]
    labels = [one.label for one in series]
    assert legend(labels, "━", 40).plain.split()[1::2] == ["10", "11", "12", "13", "14", "15"]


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
    starts = np.arange(1000.0)
    figure = Timeline("t", [Lane("s", starts, starts + 1, (starts >= 500).astype(int))], ["a", "b"])
    lanes = [
        set(text_of(figure, in_colour=False, **controls)[1][4:])
        for controls in ({}, {"zoom": 1}, {"zoom": 1, "pan": 0.5})
    ]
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


def rows_of_each_series(lines, colours):
    """For each column, the rows in which each colour has a Braille dot, counted in dots from the top."""
    dots = {colour: defaultdict(list) for colour in colours}
    for y, line in enumerate(lines):
        for span in line.spans:
            for x in range(span.start, span.end) if span.style in colours else ():
                bits = ord(line.plain[x]) - 0x2800
                for row, mask in enumerate((0x09, 0x12, 0x24, 0xC0)):
                    if 0 < bits < 256 and bits & mask:
                        dots[span.style][x].append(4 * y + row)
    return dots.values()


CURVES = st.lists(st.tuples(st.floats(0.1, 100), st.floats(1e-6, 30)), min_size=2, max_size=300)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(CURVES, st.integers(30, 160), st.integers(6, 40), st.booleans(), st.integers(0, 1), st.integers(0, 2))
def test_no_chart_inverts_the_order_of_two_series(points, width, height, upper_first, log, zoom):
    lower, gaps = np.array(points).T
    x = np.arange(len(lower))
    series = [Series("upper", x, lower + gaps, colour=0), Series("lower", x, lower, colour=1)]
    figure = LineChart("t", series if upper_first else series[::-1], "step", has_warm_up=True)

    in_braille = draw(figure, width, height, Controls(log=log, zoom=zoom))
    with_markers = text_of(figure, width, height, log=log, zoom=zoom, in_colour=False)[1:-1]
    markers = [defaultdict(list), defaultdict(list)]
    for y, line in enumerate(with_markers):
        for x, glyph in enumerate(line):
            if glyph in "•×":
                markers[(glyph == "•") != upper_first][x].append(y)

    for above, below in (rows_of_each_series(in_braille, ("cyan", "magenta")), markers):
        assert above
        assert below
        for column in above.keys() & below.keys():
            assert max(above[column]) < min(below[column])


def test_curves_that_coincide_both_show_and_the_chart_says_so():
    x = np.arange(100)
    figure = LineChart("t", [Series("a", x, np.exp(-x / 20)), Series("b", x, np.exp(-x / 20) - 1e-4)], "step")
    lines = draw(figure, 80, 12, Controls())
    assert "curves overlap" in lines[0].plain
    assert all(len(columns) > 30 for columns in rows_of_each_series(lines, ("cyan", "magenta")))
    assert difference(figure).series[0].y == pytest.approx(-1e-4)


def test_ticks_are_round_and_durations_start_at_0():
    figure = LineChart("t", [Series("a", np.array([13, 977]), np.array([0.0313, 0.0397]))], "step", unit="s")
    lines = text_of(figure)
    assert [line.partition("┤")[0].strip() for line in lines if "┤" in line] == ["30 ms", "20 ms", "10 ms", "0"]
    assert lines[-1].split() == ["200", "400", "600", "800"]


def test_a_first_steps_outlier_is_clipped_and_marked():
    y = np.append(250, np.linspace(31_000, 32_000, 50))
    title, *rows, _ = text_of(LineChart("t", [Series("a", np.arange(51), y)], "step", has_warm_up=True))
    assert "start at 250 clipped" in title
    assert rows[-1].lstrip().startswith("↓250┤")
    assert all(row.partition("┤" if "┤" in row else "│")[2].strip() for row in rows)


def test_a_heavy_tail_gets_a_log_axis():
    assert "log axis" in text_of(Histogram("t", np.array([1.0, 2, 3, 900])))[0]
    assert "log axis" not in text_of(Histogram("t", np.array([1.0, 2, 3, 9])))[0]


def test_two_heatmaps_share_a_scale():
    heatmaps = {name: Heatmap("t", np.array([[0.0, top]]), ["r"], ["a", "b"]) for name, top in (("x", 1), ("y", 10))}
    shaded = text_of(overlaid(heatmaps))[2]
    assert ("█" in shaded[:40], "█" in shaded[40:]) == (False, True)


def test_a_later_curves_nans_are_marked_and_not_bridged():
    x = np.arange(100.0)
    diverged = np.where((x >= 40) & (x < 70), np.nan, 2.0)
    chart = LineChart("t", [Series("good", x, np.ones(100)), Series("bad", x, diverged)], "step")
    assert "not finite (30) in bad" in "".join(text_of(chart))
    stretches = Curves.of(chart, Controls()).curves[1].stretches
    assert [(each.x[0], each.x[-1]) for each in stretches] == [(0, 39), (70, 99)]


def test_a_heatmaps_read_out_is_of_all_that_the_cell_holds():
    values = np.ones((2, 1000))
    values[1, 505] = 99
    heatmap = Heatmap("t", values, ["r0", "r1"], [str(column) for column in range(1000)])
    assert "highest 99 in r1" in text_of(heatmap, cursor=0.505)[-1]


def test_overlaid_curves_keep_the_marks_of_all():
    x = np.arange(10.0)
    charts = {name: LineChart("t", [Series(name, x, x)], "step", marks=[Mark(3, name)]) for name in "ab"}
    assert [mark.label for mark in overlaid(charts).marks] == ["a", "b"]


@pytest.mark.parametrize(("value", "label"), [(999_700, "1M"), (999.7, "1,000"), (12_345, "12.3k"), (9_999, "10k")])
def test_a_label_that_rounds_up_has_no_exponent(value, label):
    assert brief(value) == label


def test_a_crowded_legend_names_files_by_what_tells_them_apart():
    labels = [f"{folder}/{name}.txt" for folder, name in (("titan", "bf16"), ("titan", "nvfp4"), ("other", "megatron"))]
    assert legend(labels, "━", 36).plain.split() == ["━", "bf16", "━", "nvfp4", "━", "megatron"]


@pytest.mark.parametrize(
    ("view", "column", "title"),
    [("scales.types", "layers", "mean scale cv"), ("throughput.serving", "model", "TTFT p99")],
)
def test_a_views_chart_does_not_need_its_column_to_be_shown(gpulens, demo, view, column, title):
    assert f"─ {title}" in gpulens("show", view, demo, "--columns", column).out
