"""Matching collectives across ranks. Each test plans the arrivals, so it knows every wait."""

import random

import pytest

from tests.parsers.kernels.traces import (
    ALL_REDUCE,
    BROADCAST,
    SEND_RECV,
    described,
    findings,
    kernel,
    load,
    table,
    write_job,
)


def planned(ranks=3, count=20, name=ALL_REDUCE, offsets=None, args=lambda place: {}, seed=0, period=5000):
    """Each rank's kernels, and each rank's wait in each collective, in µs."""
    dice = random.Random(seed)
    events, waits, end = [[] for _ in range(ranks)], [[] for _ in range(ranks)], 1e7
    for place in range(count):
        end += period + dice.randrange(1000)
        delays = [0, *(dice.randrange(1, 900) for _ in range(ranks - 1))]
        dice.shuffle(delays)
        for rank, wait in enumerate(delays):
            offset = offsets[rank] if offsets else 0
            events[rank].append(kernel(name, end - 100 - wait + offset, 100 + wait, args(place)))
            waits[rank].append(wait)
    return events, waits


def waits_in(folder):
    calls = table(folder, "calls")
    return [(own["wait_ms"] * 1000).round().fillna(-1).tolist() for _, own in calls.groupby("rank")]


METADATA = {
    "name": lambda place: {},
    "order": lambda place: described(size=3),
    "sequence": lambda place: described(size=3) | {"Seq": 40 + place},
}


@pytest.mark.parametrize("method", METADATA)
@pytest.mark.parametrize("dropped", [0, 7, 19])
def test_offsets_and_a_dropped_collective_change_no_other_wait(tmp_path, method, dropped):
    events, waits = planned(offsets=[0, 5_500, -1e6], args=METADATA[method])
    rank = max(range(3), key=lambda rank: waits[rank][dropped])
    del events[rank][dropped], waits[rank][dropped]
    assert waits_in(write_job(tmp_path, events)) == waits
    collectives = table(tmp_path, "collectives").sort_values("collective")
    assert set(collectives["matched_by"]) == {method}
    assert collectives["ranks"].tolist() == [2 if place == dropped else 3 for place in range(20)]


def test_comms_ids_match_too(tmp_path):
    events, waits = planned(args=lambda place: described() | {"Comms Id": 2**64 - 1 - place * 7919})
    assert waits_in(write_job(tmp_path, events)) == waits
    assert set(table(tmp_path, "collectives")["matched_by"]) == {"sequence"}


def test_equal_counts_do_not_prove_a_match(tmp_path):
    events, waits = planned(ranks=2, offsets=[0, 3e5])
    del events[0][0], events[1][-1]
    assert waits_in(write_job(tmp_path, events)) == [[*waits[0][1:-1], -1], [-1, *waits[1][1:-1]]]


def test_every_rank_may_lack_another_collective(tmp_path):
    events, _ = planned(ranks=4)
    for rank, own in enumerate(events):
        del own[3 * rank + 2]
    assert sorted(table(write_job(tmp_path, events), "collectives")["ranks"]) == [3] * 4 + [4] * 16


def test_drifting_clocks(tmp_path):
    events, waits = planned(ranks=2, count=200, period=100_000)
    for event in events[1]:
        event["ts"] *= 1 + 40e-6
    assert waits_in(write_job(tmp_path, events)) == waits


def test_a_broadcasts_root_may_leave_before_the_others_come(tmp_path):
    events, _ = planned(ranks=2)
    for rank, own in enumerate(events):
        own += [kernel(BROADCAST, call["ts"] + call["dur"] + 200 + 2000 * rank, 10) for call in own[::4]]
    del events[1][6]
    collectives = table(write_job(tmp_path, events), "collectives")
    assert collectives.query("op == 'broadcast'")["ranks"].tolist() == [2] * 5


def test_groups_are_matched_apart_even_under_one_name(tmp_path):
    pairs = [
        planned(2, args=lambda _, m=m: described() | {"Process Group Ranks": m}, seed=m) for m in ("[0, 1]", "[2, 3]")
    ]
    assert waits_in(write_job(tmp_path, pairs[0][0] + pairs[1][0])) == pairs[0][1] + pairs[1][1]
    assert set(table(tmp_path, "collectives")["group"]) == {"0 [0, 1]", "0 [2, 3]"}


@pytest.mark.parametrize("stranger", [{"seed": 9, "period": 7700}, {"args": lambda place: described(elements=5)}])
def test_other_times_or_sizes_leave_the_columns_empty(tmp_path, stranger):
    ours = {"args": lambda place: described()}
    workspace = load(write_job(tmp_path, [planned(**ours)[0][0], planned(**ours | stranger)[0][1]]))
    assert workspace.table("kernels.ranks")[["wait_ms", "lateness_ms", "last_arrivals"]].isna().all(axis=None)
    severities = {finding.rule: finding.severity for finding in workspace.findings("kernels")}
    assert severities["unmatched_ranks"] == "info"
    assert "straggler" not in severities


@pytest.mark.parametrize("odd", [0, 5])
def test_one_odd_trace_is_left_out_alone(tmp_path, odd):
    events, _ = planned(ranks=8)
    events[odd] = planned(seed=4, period=7700)[0][0]
    ranks = table(write_job(tmp_path, events), "ranks")
    assert ranks[ranks["wait_ms"].isna()]["rank"].tolist() == [odd]
    assert [finding.subject for finding in findings(tmp_path, "unmatched_ranks")] == [str(odd)]


def test_send_recv_on_every_rank_together_is_a_collective(tmp_path):
    events, waits = planned(ranks=4, name=SEND_RECV)
    assert waits_in(write_job(tmp_path, events)) == waits


@pytest.mark.parametrize("stages", [2, 3, 4])
@pytest.mark.parametrize("named", [False, True])
def test_a_pipeline_has_no_straggler(tmp_path, stages, named):
    """The last stage has the most work, so the others wait for it by design."""
    events, free = [[] for _ in range(stages)], [1e6] * stages
    for _ in range(30):
        for stage in range(stages):
            work = 3000 if stage == stages - 1 else 1000
            events[stage].append(kernel("gemm", free[stage], work))
            free[stage] += work
            if stage < stages - 1:
                end = max(free[stage : stage + 2]) + 50
                for side, op in ((stage, "send"), (stage + 1, "recv")):
                    events[side].append(kernel(SEND_RECV, free[side], end - free[side], described(op) if named else {}))
                    free[side] = end
    assert findings(write_job(tmp_path, events), "straggler") == []
    assert table(tmp_path, "collectives").empty == (named or stages > 2)
