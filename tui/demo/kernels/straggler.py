"""Profiler traces of a sharded training job on eight GPUs. One of them is throttled, and the others wait for it."""

import numpy as np

from parsers.core.model.figures import Array

RANKS = 8
STEPS = 5
LAYERS = 8
STRAGGLER = 5
SLOWDOWN = 1.35

_LAYER = (  # operator, kernel, µs
    ("aten::native_layer_norm", "void at::native::vectorized_layer_norm_kernel<c10::BFloat16, float>(int, float)", 60),
    ("aten::mm", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x256x64_execute_kernel__5x_cublas", 900),
    ("aten::_flash_attention_forward", "void flash::flash_fwd_kernel<Flash_fwd_kernel_traits<128, 64>>(Params)", 650),
    ("aten::mm", "sm90_xmma_gemm_bf16bf16_bf16f32_f32_nn_n_tilesize256x128x64_execute_kernel__5x_cublas", 1400),
    ("aten::gelu", "void at::native::vectorized_elementwise_kernel<4, at::native::GeluCUDAKernelImpl>(int)", 110),
)
_OPTIMIZER = ("aten::_fused_adamw_", "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float>>()", 1800)
_NCCL_KERNELS = {
    "_allgather_base": "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
    "_reduce_scatter_base": "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
    "allreduce": "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
}
_FIRST_STEP = 10
_COMPUTE_STREAM = 7
_COMM_STREAM = 20
_ELEMENT_BYTES = 2
_LATENCY_US = 25
_BYTES_PER_US = 300e3
_LAUNCH_US = 30  # from an operator's start to its kernel's


def events_of_ranks(random: np.random.Generator) -> list[list[dict[str, object]]]:
    ranks = _SimulatedRanks(random)
    for step in range(_FIRST_STEP, _FIRST_STEP + STEPS):
        ranks.step(step)
    return ranks.events


class _SimulatedRanks:
    """Runs all ranks at once: times are arrays with one value for each, in µs."""

    def __init__(self, random: np.random.Generator) -> None:
        self.events: list[list[dict[str, object]]] = [[] for _ in range(RANKS)]
        self._random = random
        self._now = 1e9 + random.uniform(0, 200, RANKS)
        self._slowdown = np.where(np.arange(RANKS) == STRAGGLER, SLOWDOWN, 1)
        self._launches = 0

    def step(self, number: int) -> None:
        began = self._now
        self._now = began + self._random.uniform(300, 500, RANKS)
        self._now = self._launch("aten::copy_", "gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", np.full(RANKS, 350.0))
        for collective in ("_allgather_base", "_reduce_scatter_base"):
            for layer in range(LAYERS):
                for kernel in _LAYER:
                    self._compute(*kernel)
                self._communicate(collective, elements=2 ** (23 + layer % 4))
        self._communicate("allreduce", elements=1024)
        self._compute(*_OPTIMIZER)
        self._emit("user_annotation", f"ProfilerStep#{number}", began, self._now - began, {})

    def _compute(self, operator: str, kernel: str, usual_us: float) -> None:
        durations = usual_us * self._slowdown * self._random.lognormal(0, 0.03, RANKS)
        self._now = self._launch(operator, "kernel", kernel, durations)

    def _communicate(self, collective: str, elements: int) -> None:
        """Runs a collective, which all ranks leave together after the last has arrived."""
        transfer_us = _ELEMENT_BYTES * elements / _BYTES_PER_US * self._random.lognormal(0, 0.04)
        end = self._now.max() + _LATENCY_US + transfer_us
        description = {
            "Collective name": collective,
            "In msg nelems": elements // RANKS if collective == "_allgather_base" else elements,
            "Out msg nelems": elements // RANKS if collective == "_reduce_scatter_base" else elements,
            "dtype": "BFloat16",
            "Group size": RANKS,
            "Process Group Name": "0",
            "stream": _COMM_STREAM,
        }
        durations = end + self._random.uniform(0, 3, RANKS) - self._now
        self._now = self._launch("record_param_comms", "kernel", _NCCL_KERNELS[collective], durations, **description)

    def _launch(self, operator: str, category: str, name: str, durations: Array, **args: object) -> Array:
        """Adds an operator, its launch and its GPU event. Returns the times at which the next event can start."""
        self._launches += 1
        ids = {"External id": self._launches, "correlation": 5000 + self._launches}
        self._emit("cpu_op", operator, self._now - _LAUNCH_US, np.full(RANKS, 20.0), ids)
        self._emit("cuda_runtime", "cudaLaunchKernel", self._now - _LAUNCH_US + 5, np.full(RANKS, 8.0), ids)
        self._emit(category, name, self._now, durations, {"stream": _COMPUTE_STREAM} | ids | args)
        return self._now + durations + 2

    def _emit(self, category: str, name: str, starts: Array, durations: Array, args: object) -> None:
        times = zip(starts.round(3).tolist(), durations.round(3).tolist(), strict=True)
        for rank, (start, duration) in enumerate(times):
            event = {"ph": "X", "cat": category, "name": name, "pid": rank, "tid": 0, "ts": start, "dur": duration}
            self.events[rank].append(event | {"args": args})
