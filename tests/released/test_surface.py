"""What a release offered may grow, and never shrink: see "What stays stable" in docs/commands.md."""

import numpy as np
import pytest

import parsers
from tests.logs import nccl_log, scale_line, scale_log
from tests.parsers.kernels import traces
from tests.parsers.training.simulation import simulate
from tests.released.surface import current, released

RULES = {
    "scales": ["non_finite", "unstable_layer", "scale_overflow", "scale_ratio", "step_mismatch", "damaged_file"],
    "tensors": ["non_finite", "quantisation_loss"],
    "training": ["non_finite", "loss_spike", "restart", "stall", "slowdown", "crash", "mlperf_score", "skipped_steps"],
    "kernels": ["straggler", "slow_kernel", "unmatched_ranks", "missing_ranks", "gpu_idle"],
    "throughput": ["failed_test", "slow_link", "slow_host", "slow_shape"],
    "hangs": ["hang"],
    "gpus": ["gpu_fault", "gpu_throttled"],
}


@pytest.mark.parametrize("thing", released())
def test_nothing_that_was_released_is_gone(thing):
    offered = current()[thing]
    assert [name for name in released()[thing] if name not in offered] == []


def test_every_released_rule_is_still_raised_under_its_name(demo, write, tmp_path):
    _write_scale_faults(write)
    _write_training_faults(write)
    _write_kernel_faults(tmp_path)
    write(nccl_log(wrong=3), "nccl.txt")
    np.save(tmp_path / "weights.npy", np.array([1.0, np.nan]))

    findings = parsers.load([demo, tmp_path], steps=7).table("overview.findings")

    raised = set(zip(findings["kind"], findings["rule"], strict=True))
    assert [(kind, rule) for kind, rules in RULES.items() for rule in rules if (kind, rule) not in raised] == []


def test_the_exit_codes_keep_their_meanings(gpulens, write):
    healthy = write(scale_log(), "healthy.txt")
    failed = write(nccl_log(wrong=3), "failed.txt")
    assert gpulens("check", healthy).code == 0
    assert gpulens("check", failed).code == 1
    assert gpulens("export", "kernels.ranks", healthy).code == 2


def _write_scale_faults(write):
    write(scale_line("a", float("nan")), "nan.txt")
    write(scale_line("a", 20, divisor=100) * 4, "ratio.txt")
    write(scale_line("a", 10).replace("dynamic", "provided") + scale_line("a", 30) * 4, "overflow.txt")
    write(scale_log() + "nvfp4\tdynamic\tbroken\n", "damaged.txt")


def _write_training_faults(write):
    for fault in ("stall", "slowdown"):
        write(simulate(1, fault).text, f"{fault}.log")
    skipped = " iteration {}/99 | loss scale: 1.0 | number of skipped iterations: 1 | number of nan iterations: 0 |\n"
    write("".join(map(skipped.format, range(1, 60))), "skipped.log")
    for run in range(3):
        edges = [("run_start", 1_600_000_000_000), ("run_stop", 1_600_000_060_000 + run)]
        lines = [f':::MLLOG {{"time_ms": {time_ms}, "key": "{key}", "value": null}}\n' for key, time_ms in edges]
        write("".join(lines), f"mlperf/result_{run}.txt")


def _write_kernel_faults(folder):
    def gemms(duration):
        return [traces.kernel("gemm", 1000 * call, duration) for call in range(20)]

    def all_reduces(elements):
        return [
            traces.kernel(traces.ALL_REDUCE, 1000 * call, 10, traces.described(elements=elements)) for call in range(20)
        ]

    traces.write(folder / "missing" / "trace.json", gemms(100), world_size=8)
    traces.write_job(folder / "slow", [gemms(100), gemms(100), gemms(100), gemms(900)])
    traces.write_job(folder / "unmatched", [all_reduces(1000), all_reduces(5)])
