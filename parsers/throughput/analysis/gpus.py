"""Dense tensor-core peaks and SM counts. docs/throughput.md gives their sources."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    name: str
    sms: int
    half_tflops: float  # fp16 and, where it has it, bf16
    fp8_tflops: float | None = None
    bfloat16: bool = True

    def peak_tflops(self, dtype: str) -> float | None:
        """None for float32, whose peak depends on whether TF32 was allowed, and no log says."""
        if dtype.startswith("float8"):
            return self.fp8_tflops
        return self.half_tflops if dtype == "float16" or (dtype == "bfloat16" and self.bfloat16) else None


GPUS = (
    Gpu("V100", 80, 125, bfloat16=False),
    Gpu("V100-PCIe", 80, 112, bfloat16=False),
    Gpu("A100", 108, 312),
    Gpu("H100", 132, 989, 1979),
    Gpu("H100-PCIe", 114, 756, 1513),
    Gpu("H200", 132, 989, 1979),
    Gpu("B200", 148, 2250, 4500),
    Gpu("MI300X", 304, 1300, 2600),
)


def gpu_named(name: str) -> Gpu | None:
    """From a name such as `NVIDIA H100 80GB HBM3`. A variant with other figures is unknown, not its sibling."""
    words = set(re.findall(r"[A-Z0-9]+", name.upper()))
    if words & {"MIG", "NVL"}:
        return None
    fitting = [gpu for gpu in GPUS if set(gpu.name.upper().split("-")) <= words]
    return max(fitting, key=lambda gpu: len(gpu.name), default=None)
