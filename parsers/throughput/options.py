"""The options of the throughput views."""

from parsers.core.model.options import Option, optional
from parsers.throughput.analysis.gpus import GPUS, Gpu, gpu_named


def _known_gpu(text: str) -> Gpu:
    if gpu := gpu_named(text):
        return gpu
    raise ValueError(f"expected one of {', '.join(gpu.name for gpu in GPUS)}")


GPU = Option("gpu", "", optional(_known_gpu), "NAME", "The GPU that ran the benchmark, such as A100 or H100-PCIe.")

OPTIONS = (GPU,)
