"""A small model on one GPU. Its data loader has no workers, and its optimizer launches many tiny kernels."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

STEPS = 4
LOADING_US = 14_000

_BLOCKS = 10
_PARAMETERS = 120
_DISPATCH_US = 28  # of an operator on the host
_LATENCY_US = 6  # from a launch to the earliest start of its kernel
_COPY_US = 800
_ADD = ("aten::add_", "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)", 3)
_FORWARD = (  # operator, kernel, µs
    ("aten::cudnn_convolution", "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_nhwckrsc_nhwc_execute_kernel", 170),
    ("aten::cudnn_batch_norm", "void cudnn::bn_fw_tr_1C11_kernel_NCHW<float, float, 512>(cudnnTensorStruct)", 45),
    ("aten::relu_", "void at::native::vectorized_elementwise_kernel<4, at::native::launch_clamp_scalar>(int)", 14),
)
_BACKWARD = (
    ("aten::cudnn_batch_norm_backward", "void cudnn::bn_bw_1C11_kernel_new<float, float, 512>(cudnnTensorStruct)", 80),
    ("aten::convolution_backward", "sm90_xmma_dgrad_implicit_gemm_bf16bf16_bf16f32_nhwckrsc_nhwc_execute_kernel", 190),
    ("aten::convolution_backward", "sm90_xmma_wgrad_implicit_gemm_bf16bf16_bf16f32_nhwckrsc_nhwc_execute_kernel", 210),
)


def events(random: np.random.Generator) -> list[dict[str, object]]:
    process = _SimulatedProcess(random)
    for number in range(1, STEPS + 1):
        process.step(number)
    return process.events


class _SimulatedProcess:
    """The host runs ahead of its GPU as far as it can. Times are in µs."""

    def __init__(self, random: np.random.Generator) -> None:
        self.events: list[dict[str, object]] = []
        self._random = random
        self._now = self._gpu_is_free = 1e9

    def step(self, number: int) -> None:
        with self._span("user_annotation", f"ProfilerStep#{number}"):
            with self._span("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                self._now += self._about(LOADING_US)
            self._launch("aten::copy_", "Memcpy HtoD (Pageable -> Device)", _COPY_US, "gpu_memcpy")
            self._phase("forward", _FORWARD * _BLOCKS)
            self._phase("backward", _BACKWARD * _BLOCKS)
            with self._span("cpu_op", "aten::item"), self._span("cuda_runtime", "cudaStreamSynchronize"):
                self._now = self._gpu_is_free + _LATENCY_US
            self._phase("Optimizer.step#SGD.step", (_ADD,) * _PARAMETERS)

    def _phase(self, name: str, kernels: tuple[tuple[str, str, int], ...]) -> None:
        with self._span("user_annotation", name):
            for kernel in kernels:
                self._launch(*kernel)

    def _launch(self, operator: str, kernel: str, usual_us: float, category: str = "kernel") -> None:
        ids = {"correlation": len(self.events) + 1}
        call = "cudaLaunchKernel" if category == "kernel" else "cudaMemcpyAsync"
        with self._span("cpu_op", operator):
            self._now += self._about(_DISPATCH_US)
            with self._span("cuda_runtime", call, ids):
                self._now += self._about(_LATENCY_US)
            start = max(self._now, self._gpu_is_free) + 1
            self._now += 1
        self._gpu_is_free = start + self._about(usual_us)
        self._emit(category, kernel, start, self._gpu_is_free, {"stream": 7} | ids)
        self._now += 1

    def _about(self, usual_us: float) -> float:
        return usual_us * self._random.lognormal(0, 0.08)

    @contextmanager
    def _span(self, category: str, name: str, args: dict[str, int] | None = None) -> Iterator[None]:
        start = self._now
        yield
        self._emit(category, name, start, self._now, args or {})

    def _emit(self, category: str, name: str, start: float, end: float, args: dict[str, int]) -> None:
        times = {"ts": round(start, 3), "dur": round(round(end, 3) - round(start, 3), 3)}
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": 0, "tid": 0, **times, "args": args})
