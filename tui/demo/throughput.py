"""A vocabulary sweep with misaligned sizes, a layer sweep, and pairwise all-reduce tests with one slow node."""

from itertools import combinations
from pathlib import Path

import numpy as np

from tui.demo import LABEL

SLOW_HOST = "node-3"
_SHARE_OF_FULL_SPEED = {1: 0.31, 2: 0.55, 4: 0.6, 8: 0.93, 16: 0.95, 32: 0.97}  # by alignment
_OPERATOR_WIDTHS = {  # of the input and the output, in hidden sizes
    "qkv_transform": (1, 3),
    "attention_linear_projection": (1, 1),
    "mlp_h_to_4h": (1, 4),
    "mlp_4h_to_h": (4, 1),
}
_SOFTMAX_S = 0.0076
_LINK_GB_S = 24.3
_SLOW_LINK_GB_S = 12.1
_LATENCY_US = 18


def write(folder: Path, random: np.random.Generator) -> None:
    folder = folder / "benchmarks"
    folder.mkdir(exist_ok=True)
    logs = {"vocabulary_sweep.out": _vocabulary_sweep(random), "layer_sweep.out": _layer_sweep(random)}
    for first, second in combinations(range(5), 2):
        logs[f"all_reduce_{first}_{second}.log"] = _all_reduce([f"node-{first}", f"node-{second}"], random)
    for name, lines in logs.items():
        (folder / name).write_text("\n".join([f"# {LABEL}", *lines, ""]))


def _result(what: str, flops: float, tflops: float) -> list[str]:
    return [
        f"Elapsed time for {what}: {flops / tflops / 1e12:.4f}",
        f"Throughput (in TFLOP/s) for {what}: {tflops:.3f}",
    ]


def _vocabulary_sweep(random: np.random.Generator) -> list[str]:
    lines = [
        "_CudaDeviceProperties(name='NVIDIA A100-SXM4-80GB', major=8, minor=0, multi_processor_count=108, L2=40MB)"
    ]
    for size in range(50240, 50305):
        alignment = size & -size
        tflops = 256 * _SHARE_OF_FULL_SPEED.get(alignment, 1) * random.normal(1, 0.005)
        lines += [*_result(f"8192x4096x{size}", 2 * 8192 * 4096 * size, tflops), "-" * 80]
    return lines


def _layer_sweep(random: np.random.Generator) -> list[str]:
    return [line for hidden in range(1024, 8193, 512) for line in _layer(hidden, random)]


def _layer(hidden: int, random: np.random.Generator) -> list[str]:
    lines = [
        f"num_attention_heads: 16, hidden_size: {hidden}, train_micro_batch_size_per_gpu: 4, tensor_mp_size: 1",
        "",
        "Estimate",
        "--------",
    ]
    total_flops = 0.0
    total_s = _SOFTMAX_S
    for op, (inputs, outputs) in _OPERATOR_WIDTHS.items():
        flops = 2 * 4 * 2048 * inputs * outputs * hidden**2
        tflops = 275 * hidden / (hidden + 500) * random.normal(1, 0.015)
        lines += _result(f"{op} (4x{inputs * hidden}x{outputs * hidden}, b=2048)", flops, tflops)
        total_flops += flops
        total_s += flops / tflops / 1e12
    return [
        *lines,
        f"Elapsed time for attention_softmax (4x16x2048x2048): {_SOFTMAX_S}",
        f"Transformer duration (in seconds): {total_s:.4f}",
        f"Transformer throughput (in TFLOP/s): {total_flops / total_s / 1e12:.3f}",
        "=" * 120,
    ]


def _all_reduce(hosts: list[str], random: np.random.Generator) -> list[str]:
    lines = ["# Collective test starting: all_reduce_perf", "# nThread 1 nGpus 1 minBytes 4096 maxBytes 4294967296"]
    lines += [
        f"#  Rank {rank:2} Group  0 Pid {4100 + rank:6} on {host:>10} device  0 [0000:18:00] NVIDIA A100-SXM4-80GB"
        for rank, host in enumerate(hosts)
    ]
    lines += [
        f"#{'out-of-place':>74}{'in-place':>31}",
        "#       size         count      type   redop    root" + "     time   algbw   busbw  #wrong" * 2,
    ]
    link_gb_s = _SLOW_LINK_GB_S if SLOW_HOST in hosts else _LINK_GB_S
    bandwidths = []
    for size in (4**power for power in range(6, 17)):
        row = f"{size:12} {size // 4:13}     float     sum      -1"
        usual_us = _LATENCY_US + size / link_gb_s / 1000
        for time_us in usual_us * random.normal(1, 0.01, 2):  # out of place, then in place
            bandwidth = size / time_us / 1000
            bandwidths.append(bandwidth)
            row += f" {time_us:8.1f} {bandwidth:7.2f} {bandwidth:7.2f}       0"
        lines.append(row)
    return [*lines, "# Out of bounds values : 0 OK", f"# Avg bus bandwidth    : {np.mean(bandwidths):g} "]
