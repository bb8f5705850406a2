"""Large traces are stored narrowly and worked on in batches, and neither may show in a table."""

import pandas as pd
import pytest

from tests.parsers.kernels import traces
from tests.parsers.kernels.simulator import Job

KERNELS = 2100  # enough for narrow columns


@pytest.mark.parametrize("events_in_a_batch", [1, 300])
def test_batches_of_tracks_give_the_same_views(tmp_path, monkeypatch, events_in_a_batch):
    events = Job(ranks=4, fault="slow GPU", culprit=2, overlap=True).events()
    events.insert(2, [])  # a rank without GPU work
    folder = traces.write_job(tmp_path, events)
    at_once = traces.load(folder)
    expected = {view: at_once.table(view) for view in at_once.views()}
    monkeypatch.setattr("parsers.kernels.analysis.traces._EVENTS_IN_A_BATCH", events_in_a_batch)
    in_batches = traces.load(folder)
    for view, table in expected.items():
        pd.testing.assert_frame_equal(in_batches.table(view), table)


def test_files_whose_integers_need_different_widths_keep_their_values(tmp_path):
    streams_and_elements = [(127, 31), (128, 8192), (2**40, 2**40)]
    events = [
        [
            traces.kernel(traces.ALL_REDUCE, 10 + 10 * call, 5, traces.described(elements=elements), stream=stream)
            for call in range(KERNELS)
        ]
        for stream, elements in streams_and_elements
    ]
    calls = traces.table(traces.write_job(tmp_path, events), "calls").groupby("rank")
    assert calls["stream"].max().tolist() == [127, 128, 2**40]
    assert calls["bytes"].sum().tolist() == [KERNELS * 4 * elements for _, elements in streams_and_elements]
