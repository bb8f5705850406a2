"""Charts, drills and the channels view."""

import numpy as np
import pytest

import parsers
from parsers.core.model.figures import Note
from parsers.core.model.views import Focus
from parsers.core.tables.query import Query
from parsers.tensors import charts
from parsers.tensors.kind import ERROR, KIND, STATS
from tests.parsers.tensors import writers
from tui.demo.tensors import OUTLIER_CHANNEL


def focus(workspace, view="stats", position=0, large=False):
    table = workspace.query(f"tensors.{view}", Query())
    return Focus(workspace.data("tensors"), table.frame, position, table.row(position), table.columns[0], large)


def followed(workspace, target):
    return workspace.query(target.view, Query(target.where))


def share_below(figure, limit):
    return figure.weights[figure.values < limit].sum() / figure.weights.sum()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_histograms_follow_the_values_without_the_file(load, random, dtype):
    values = np.append(random.normal(1, 3, 20_000), [0] * 500).astype(dtype)
    loaded = load(writers.npy(values), "x.npy")
    loaded.path.unlink()
    linear, log2 = charts.distribution(focus(loaded.workspace)), charts.magnitudes(focus(loaded.workspace))
    assert (linear.weights.sum(), log2.weights.sum(), linear.log_counts) == (20_500, 20_000, None)
    for limit in (-4, 1, 2.5):
        assert share_below(linear, limit) == pytest.approx(np.mean(values < limit), abs=0.003)
        assert share_below(log2, limit) == pytest.approx(np.mean(np.abs(values[:20_000]) < 2**limit), abs=0.003)


@pytest.mark.parametrize(
    ("format", "ends"), [("fp8_e4m3", (2**-9 * 2, 896)), ("int4", (128, 896)), ("mxfp4", (64, 768))]
)
def test_the_chosen_formats_range_is_marked(load, format, ends):
    workspace = load(writers.npy(np.array([1.0, -896])), "x.npy", quant_format=format).workspace
    assert [2**mark.x for mark in charts.magnitudes(focus(workspace)).marks] == pytest.approx(ends)


@pytest.mark.parametrize("view", ["stats", "error"])
def test_the_full_screen_has_all_six(demo, view):
    panels = charts.distribution(focus(parsers.load(demo / "visualize"), view, large=True))
    assert [(figure.title.split(" · ")[1], figure.log_counts) for figure in panels.figures] == [
        (role, log) for role in ("original", "restored", "codes") for log in (False, True)
    ]


def test_every_chart_of_every_odd_tensor(load):
    arrays = {"empty": np.ones((0, 2)), "nan": np.full(2, np.nan), "zero": np.zeros(2), "same": np.full(2, 1e308)}
    arrays |= {"wide": np.array([-1e308, 1e308]), "tiny": np.array([5e-324]), "complex": np.ones(1, np.complex64)}
    workspace = load(writers.torch_zip(arrays)).workspace
    for view in KIND.views:
        for position in range(len(workspace.table(f"tensors.{view.name}"))):
            for large in (False, True):
                assert all(chart(focus(workspace, view.name, position, large)) for chart in view.charts)
    assert charts.distribution(focus(workspace, position=6)) == Note("complex", "complex values are not read")


def test_from_the_worst_dump_to_its_formats_and_its_outlier_channel(demo):
    workspace = parsers.load(demo / "visualize")
    formats = followed(workspace, ERROR.drill(focus(workspace, "error").row))
    assert len(formats) == 8
    channels = followed(workspace, STATS.drill(formats.row(0)))
    assert (len(channels), channels.row(0)["channel"]) == (256, OUTLIER_CHANNEL)


def test_bars_of_formats_mark_the_cheapest(load, random):
    workspace = load(writers.npy(random.normal(size=(32, 64))), "x.npy").workspace
    bars = charts.sqnr_by_format(focus(workspace, "formats", 2))
    assert [(bars.labels[at].split()[0], flag) for at, flag in bars.flags.items()] == [("int8", "cheapest")]
    assert bars.labels[bars.cursor].startswith("nvfp4")


def test_channels(load):
    values = np.array([[3, 0, np.nan, 1, -40], [-4, 0, np.nan, np.inf, 30]])
    rows = load(writers.npy(values), "x.npy").by("channel", "tensors.channels")
    assert [[rows[i][name] for name in ("absmax", "vs_median", "rms", "non_finite")] for i in range(5)] == [
        [4, 1, 12.5**0.5, 0],
        [0, 0, 0, 0],
        [None, None, None, 2],
        [1, 0.25, 1, 1],
        [40, 10, 1250**0.5, 0],
    ]
