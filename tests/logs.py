"""Small logs that several tests write."""

import numpy as np


def scale_line(layer, amax, format="nvfp4", divisor=2688):
    return f"{format}\tdynamic\t{layer}\t{amax / divisor:.6f}\t{amax:.6f}\t(48, 768)\n"


def scale_log(layers=3, calls=4, seed=0):
    random = np.random.default_rng(seed)
    return "".join(
        scale_line(f"blocks.{layer}.ffn", random.uniform(20, 24) * (layer + 1))
        for _ in range(calls)
        for layer in range(layers)
    )


def gemm_log(results):
    """From (printed shape, TFLOP/s) pairs."""
    return "".join(
        f"Elapsed time for {shape}: 0.000\nThroughput (in TFLOP/s) for {shape}: {tflops:.3f}\n{'-' * 80}\n"
        for shape, tflops in results
    )


NCCL_HEADER = (
    "#                                                              out-of-place                       in-place\n"
    "#       size         count      type   redop    root     time   algbw   busbw  #wrong"
    "     time   algbw   busbw  #wrong\n"
)


def nccl_log(gb_s=20.0, hosts=("a1", "b2"), name="all_reduce", sizes=(1 << 20, 1 << 24, 1 << 28), wrong=0):
    text = f"# Collective test starting: {name}_perf\n" if name else ""
    text += "# nThread 1 nGpus 1 minBytes 8 maxBytes 8\n"
    for rank, host in enumerate(hosts):
        text += f"#  Rank {rank:2} Group  0 Pid  4100 on {host:>10} device  0 [0000:18:00] NVIDIA H100 80GB HBM3\n"
    text += NCCL_HEADER
    for size in sizes:
        group = f" {size / gb_s / 1000:8.2f} {gb_s:7.2f} {gb_s:7.2f} {wrong:7}"
        text += f"{size:12} {size // 4:13}     float     sum      -1{group}{group}\n"
    verdict = "2 FAILED" if wrong else "0 OK"
    return text + f"# Out of bounds values : {verdict}\n# Avg bus bandwidth    : {gb_s:g} \n"


def training_log(losses, learning_rate=0.1):
    """In Megatron's format."""
    arguments = (
        "------------------------ arguments ------------------------\n"
        f"  lr .............................................. {learning_rate}\n"
        "  seed ............................................ 1\n"
        "-------------------- end of arguments ---------------------\n"
    )
    return arguments + "".join(
        f" iteration {step:8}/    1000 | consumed samples: {8 * step:12} | elapsed time per iteration (ms): "
        f"{100 + step % 7:.1f} | global batch size:     8 | lm loss: {loss:.6E} | grad norm: {50 / step:.3f} |\n"
        for step, loss in enumerate(losses, 1)
    )
