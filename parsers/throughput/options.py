"""The options of the throughput views."""

from parsers.core.model.options import Option, number_between, optional
from parsers.throughput.analysis.gpus import GPUS, Gpu, gpu_named


def _known_gpu(text: str) -> Gpu:
    if gpu := gpu_named(text):
        return gpu
    raise ValueError(f"expected one of {', '.join(gpu.name for gpu in GPUS)}")


GPU = Option("gpu", "", optional(_known_gpu), "NAME", "The GPU that ran the benchmark, such as A100 or H100-PCIe.")

_MILLISECONDS = optional(number_between(0, 1e9))
MAX_TTFT = Option("max_ttft_ms", "", _MILLISECONDS, "MS", "Serving: the longest P99 time to first token to accept.")
MAX_TPOT = Option("max_tpot_ms", "", _MILLISECONDS, "MS", "Serving: the longest P99 time per output token to accept.")

OPTIONS = (GPU, MAX_TTFT, MAX_TPOT)
