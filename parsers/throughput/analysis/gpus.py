"""Dense tensor-core peaks and SM counts. docs/throughput.md gives their sources."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    name: str
    sms: int
    half_tflops: float  # fp16 and, where it has it, bf16
    fp8_tflops: float | None = None
    has_bfloat16: bool = True

    def peak_tflops(self, dtype: str) -> float | None:
        """The peak for a dtype, if it is known. That of float32 depends on TF32 being allowed, which no log says."""
        if dtype.startswith("float8"):
            return self.fp8_tflops
        if dtype == "float16" or (dtype == "bfloat16" and self.has_bfloat16):
            return self.half_tflops
        return None


GPUS = (
    Gpu("V100", sms=80, half_tflops=125, has_bfloat16=False),
    Gpu("V100-PCIe", sms=80, half_tflops=112, has_bfloat16=False),
    Gpu("A100", sms=108, half_tflops=312),
    Gpu("H100", sms=132, half_tflops=989, fp8_tflops=1979),
    Gpu("H100-PCIe", sms=114, half_tflops=756, fp8_tflops=1513),
    Gpu("H200", sms=132, half_tflops=989, fp8_tflops=1979),
    Gpu("GH200", sms=132, half_tflops=989, fp8_tflops=1979),
    Gpu("L40S", sms=142, half_tflops=362, fp8_tflops=733),
    Gpu("B200", sms=148, half_tflops=2250, fp8_tflops=4500),
    Gpu("B300", sms=148, half_tflops=2250, fp8_tflops=4500),
    Gpu("GB200", sms=152, half_tflops=2500, fp8_tflops=5000),
    Gpu("GB300", sms=152, half_tflops=2500, fp8_tflops=5000),
    Gpu("MI250X", sms=110, half_tflops=383 / 2),  # each of its two dies is a device
    Gpu("MI300X", sms=304, half_tflops=1300, fp8_tflops=2600),
    Gpu("MI325X", sms=304, half_tflops=1300, fp8_tflops=2610),
    Gpu("MI355X", sms=256, half_tflops=2500, fp8_tflops=5000),
)


def gpu_named(name: str) -> Gpu | None:
    """The GPU in a name such as `NVIDIA H100 80GB HBM3`. MIG and NVL variants have other figures, so give None."""
    words = set(re.findall(r"[A-Z0-9]+", name.upper()))
    if words & {"MIG", "NVL"}:
        return None
    fitting = [gpu for gpu in GPUS if set(gpu.name.upper().split("-")) <= words]
    return max(fitting, key=lambda gpu: len(gpu.name), default=None)
