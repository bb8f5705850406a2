"""vLLM's and SGLang's benchmarks and servers."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parsers import load
from tests.parsers.hangs.writers import findings, table

EXAMPLES = settings(deadline=None, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
HUNDREDTHS = st.integers(1, 10**7).map(lambda number: number / 100)


def result(concurrency, tokens_s, ttft_ms=100.0, **more):
    usual = {"backend": "vllm", "request_rate": "inf", "completed": 200, "total_input_tokens": 2000}
    return usual | {
        "max_concurrency": concurrency,
        "output_throughput": tokens_s,
        "median_ttft_ms": ttft_ms,
        "p99_ttft_ms": 2 * ttft_ms,
        **more,
    }


def saved(*results):
    return "".join(f"{json.dumps(each)}\n" for each in results)


def printed(concurrency, tokens_s, ttft_ms):
    figures = {"Successful requests:": 200, "Output token throughput (tok/s):": tokens_s, "Median TTFT (ms):": ttft_ms}
    lines = [f"{label:<40} {value:<10}" for label, value in figures.items()]
    return "\n".join(
        [
            f"Maximum request concurrency: {concurrency}",
            " Serving Benchmark Result ".center(50, "="),
            *lines,
            "=" * 50,
            "",
        ]
    )


def server_line(second, waiting, percent, more=""):
    return (
        f"INFO 12-31 23:59:{second:02} Avg prompt throughput: 1.5 tokens/s, Avg generation throughput: 2.5 tokens/s, "
        f"Running: 4 reqs, Waiting: {waiting} reqs, {more}GPU KV cache usage: {percent}%\n"
    )


@EXAMPLES
@given(
    st.lists(st.tuples(st.integers(1, 999), HUNDREDTHS, HUNDREDTHS), min_size=1, max_size=5),
    st.sampled_from(["printed", "lines", "list"]),
)
def test_results_are_the_same_in_each_form(write, figures, form):
    results = [result(*each) for each in figures]
    texts = {
        "printed": "".join(printed(*each) for each in figures),
        "lines": saved(*results),
        "list": json.dumps(results, indent=2),
    }
    rows = table(write(texts[form]), "throughput.serving")
    assert sorted(rows[["concurrency", "output_tokens_s", "ttft_p50_ms"]].itertuples(index=False, name=None)) == sorted(
        figures
    )


@EXAMPLES
@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 100)), min_size=1, max_size=9),
    st.sampled_from(["", "(APIServer pid=1) ", "3: "]),
)
def test_a_servers_lines_under_any_prefix(write, states, prefix):
    text = "".join(prefix + server_line(second, *state) for second, state in enumerate(states))
    rows = table(write(text), "throughput.server")
    assert rows[["time_s", "waiting", "cache_frac"]].to_numpy().tolist() == [
        [second, waiting, percent / 100] for second, (waiting, percent) in enumerate(states)
    ]
    assert rows["preemptions"].isna().all()


def test_a_damaged_result_costs_only_itself(write):
    path = write(saved(result(1, 10)) + saved(result(2, 20))[:-30] + "\n" + saved(result(4, 40)))
    assert table(path, "throughput.serving")["concurrency"].tolist() == [1, 4]
    assert table(path, "overview.problems")["line"].tolist() == [2]


@pytest.mark.parametrize(
    ("last", "rules"),
    [
        (result(8, 41, 900), ["saturation"]),
        (result(8, 70, 900), ["short_sweep"]),
        (result(8, 41, 110), []),
        (result(8, 41, 900, deployment="other"), []),
        (result(8, 41, 900, model_id="other"), []),
        (result(8, 41, 900, total_input_tokens=9000), []),
        (result(8, 41, 110, failed=3), ["failed_requests"]),
    ],
)
def test_saturation_needs_one_series_and_a_jump_in_latency(write, last, rules):
    assert findings(write(saved(result(1, 10), result(4, 40), last)))["rule"].tolist() == rules


def test_files_of_different_setups_are_no_repeats(write):
    for name in ("tp2_c2_r1", "tp2_c2_r2", "tp2_c4_r1", "tp4_c4_r1"):
        folder = write(saved(result(int(name[5]), 10)), f"{name}.json").parent
    assert table(folder, "throughput.serving")["series"].tolist() == ["tp2_c*_r*"] * 3 + ["tp4_c*_r*"]


def test_a_number_in_the_models_name_is_no_load(write):
    for load_, tokens_s, ttft_ms in ((2, 20, 90), (4, 40, 100), (8, 41, 900)):
        text = saved(result(load_, tokens_s, ttft_ms, model_id="microsoft/phi-4"))
        folder = write(text, f"vllm-infqps-concurrency{load_}-phi-4-20260101-10000{load_}.json").parent
    assert findings(folder)["subject"].tolist() == ["4"]


def test_the_best_setting_keeps_the_limit_and_has_no_failures(write):
    path = write(saved(result(1, 10), result(2, 20), result(4, 40, failed=1), result(8, 80, 900)))
    assert load(path, max_ttft_ms=500).table("throughput.serving")["best"].tolist() == [False, True, False, False]
    assert table(path, "throughput.serving")["best"].isna().all()


@pytest.mark.parametrize(
    ("before", "after", "code"), [([99, 100, 101], [89, 90, 91], 1), ([80, 100, 120], [70, 90, 110], 0)]
)
def test_the_gate_allows_for_the_spread_of_repeats(write, gpulens, before, after, code):
    for side, repeats in (("before", before), ("after", after)):
        for number, tokens_s in enumerate(repeats):
            write(saved(result(8, tokens_s)), f"{side}/vllm-infqps-20260101-10{tokens_s:03}{number}.json")
    assert gpulens("compare", "before", "after", "--fail-over", 5).code == code


def test_a_key_is_never_shown(write):
    text = saved(result(1, 10, server_info={"model_path": "m", "api_key": "hush1234"}))
    workspace = load(write(text + text[:-9] + "\n"))
    assert workspace.table("throughput.serving")["model"].tolist() == ["m"]
    assert "hush" not in "".join(workspace.table(view).to_csv() for view in workspace.views())


@pytest.mark.parametrize(
    ("state", "rules"),
    [((20, 99), ["kv_cache"]), ((0, 99), []), ((20, 3), ["queue"]), ((0, 80, "Preemptions: 2, "), ["kv_cache"])],
)
def test_the_cache_is_only_blamed_when_it_holds_requests_up(write, state, rules):
    assert findings(write("".join(server_line(second, *state) for second in range(5))))["rule"].tolist() == rules


def test_a_queue_is_judged_by_all_its_lines_and_told_once_for_all_engines(write):
    ramp = [server_line(second, 20, percent) for second, percent in enumerate((2, 3, 4, 80))]
    assert findings(write("".join(ramp))).empty
    engines = [line.replace("Avg prompt", f"Engine 00{engine}: Avg prompt") for line in ramp[:3] for engine in (0, 1)]
    (message,) = findings(write("".join(engines)))["message"]
    assert message.endswith("it holds for 2 of 2 engines.")


def test_an_engines_error_is_the_cause_and_not_the_servers_report_of_it(write):
    def traceback(process, error):
        lines = ["Traceback (most recent call last):", '  File "core.py", line 3, in run', f"RuntimeError: {error}"]
        return "".join(f"({process} pid=7) {line}\n" for line in lines)

    text = traceback("EngineCore", "no nvcc") + traceback("APIServer", "Engine core initialization failed. See above.")
    assert "no nvcc" in findings(write(text))["message"].iloc[0]


def test_a_retraction_that_each_rank_repeats_counts_once(write):
    notices = [
        f"[2026-01-10 09:00:02 DP0 TP{rank}] Retract requests. #retracted_reqs: 3, #new_tokens_gained: 9\n"
        for rank in (0, 1)
    ]
    line = "[2026-01-10 09:00:03 TP0] Decode batch, #running-req: 6, token usage: 0.98, #queue-req: 2\n"
    assert table(write("".join([line, *notices, line])), "throughput.server")["preemptions"].tolist() == [0, 3]


@pytest.fixture
def serving(samples):
    return samples / "throughput/serving"


def test_real_sweeps(serving):
    medians = table(serving / "vllm_sweep", "throughput.serving").groupby("concurrency")["output_tokens_s"].median()
    assert medians.round(2).tolist() == [91.98, 133.78, 191.10, 283.89, 368.66, 462.29]
    assert findings(serving / "vllm_sweep")["rule"].tolist() == ["short_sweep"]
    rows = table(serving / "vllm_stdout", "throughput.serving")
    assert rows["output_tokens_s"].tolist() == [4.96, 19.01, 19.07, 4.93, 19.34, 19.54]
    assert rows["ttft_p50_ms"].tolist()[:3] == [468.96, 1213.17, 53595.44]
    assert findings(serving / "vllm_stdout")[["rule", "subject"]].to_numpy().tolist() == [["saturation", "4"]] * 2
    series = table(serving / "sglang_rate_sweep.jsonl", "throughput.serving").groupby("group")["output_tokens_s"]
    assert series.agg(["first", "last"]).round(2).to_numpy().tolist() == [[537.41, 4288.05], [746.08, 1471.09]]


@pytest.mark.parametrize(
    ("name", "figures"),
    [("sglang_stdout.log", [500, 1025.06, 1279.17]), ("sglang_result.json", [500, 2476.67, 2360.69])],
)
def test_real_results(serving, name, figures):
    row = table(serving / name, "throughput.serving").iloc[0]
    assert row[["completed", "output_tokens_s", "ttft_p99_ms"]].tolist() == pytest.approx(figures, abs=0.005)


@pytest.mark.parametrize(
    ("name", "lines", "highest"),
    [
        (
            "vllm_server.log",
            82,
            {"output_tokens_s": 71.2, "prompt_tokens_s": 7938.5, "waiting": 124, "cache_frac": 0.007},
        ),
        ("sglang_server.log", 56 + 57, {"output_tokens_s": 63.3, "running": 4, "waiting": 0}),
        ("written/vllm_preemption.log", 5, {"preemptions": 51}),
        ("written/sglang_retraction.log", 4, {"preemptions": 3}),
    ],
)
def test_real_servers(serving, name, lines, highest):
    rows = table(serving / name, "throughput.server")
    assert len(rows) == lines
    assert rows[list(highest)].max().to_dict() == pytest.approx(highest)
