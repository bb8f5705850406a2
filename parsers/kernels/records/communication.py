"""Which kernels communicate, and so may spend their time waiting for other ranks."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa

from parsers.core.model.figures import Array
from parsers.kernels.records.linking import NOT_FOUND, values_at
from parsers.kernels.records.names import function_of

_LIBRARY = re.compile(r"(?i)nccl|rccl|msccl|oneccl|quickreduce|deep_ep")  # also among a kernel's arguments
_ALL = r"(?:(?<![A-Za-z])all|All|ALL)_?"  # but not the end of `small`
_COLLECTIVE = rf"{_ALL}(?i:reduce|gather|to_?all)|(?i:reduce_?scatter)"
_COMMUNICATING_FUNCTION = re.compile(
    "|".join(
        (
            _COLLECTIVE,
            r"cross_device_reduce",  # vLLM, SGLang
            r"[lL]amport|moeA2A(?:Dispatch|Combine)|ulysses_a2a|pcie_ipc::",  # TensorRT-LLM, FlashInfer
            r"userbuffers_",  # Transformer Engine
            r"multimem_|symmetric_memory::(?:barrier|put_signal|wait_signal)_kernel",  # PyTorch
            r"nvshmem|rocshmem|_on_stream_(?:kernel|and_reset)",
            r"Ep(?:Dispatch|Combine)Int(?:ra|er)Node",  # MORI
            r"\bep::int(?:ra|er)node",  # DeepEP, as DeepSeek builds it
        )
    )
)
# These work on their own GPU's memory, whatever else their names or their launchers suggest.
_LOCAL_FUNCTION = re.compile(
    "|".join(
        (
            r"at::native::",
            r"^triton_(?:poi|red|per|tem|for|spl|unk)_",  # Inductor names a kernel after the operators around it
            r"(?i:(?:block|warp)_?all_?reduce)",
            r"get_dispatch_layout|_epilogue_impl|_mask_buffer",  # DeepEP
            r"lamport_?[iI]nitialize|::rms_(?:pre_post_)?norm_kernel|moe_prepare::(?!allToAll)",  # TensorRT-LLM
            r"moeA2A(?:Prepare|Sanitize)|moeLocalGather|SendRecv(?:Indices|RankCount|RankCumSum)",
            r"kuserbuffers_(?:dummy|inc)",
        )
    )
)
_COMMUNICATING_OPERATOR = re.compile(
    r"record_param_comms|[nrx]ccl:|c10d::|_c10d_functional::|symm_mem::|_C_custom_ar::|"
    rf"(?:vllm|sglang|sgl_kernel|trtllm|aiter|flashinfer)::\w*(?:{_COLLECTIVE})"
)
_ALSO_COMPUTES = re.compile(r"matmul|gemm|_mm\b|norm|memset")  # such an operator launches kernels of both sorts


def communicates(names: pa.DictionaryArray, operators: pa.DictionaryArray | None, ops: pa.Array | None) -> Array:
    """Marks the kernels that communicate, by their names, their operators, or the trace's word for their `ops`."""
    found = _marked(names, _is_named_like_communication)
    if operators is not None:
        found |= _marked(operators, _only_communicates)
    if ops is not None:
        found |= ops.is_valid().to_numpy(zero_copy_only=False)
    mask: Array = found & ~_marked(names, _is_local)
    return mask


def _marked(texts: pa.DictionaryArray, test: Callable[[str], bool]) -> Array:
    passes = [test(text) for text in texts.dictionary.to_pylist()]
    if not any(passes):
        return np.zeros(len(texts), bool)
    codes = texts.indices.fill_null(NOT_FOUND).to_numpy()
    return values_at(np.array(passes), codes, False)


# The ranks of a job run the same kernels.
@lru_cache(4096)
def _is_named_like_communication(name: str) -> bool:
    return bool(_LIBRARY.search(name) or _COMMUNICATING_FUNCTION.search(function_of(name)))


@lru_cache(4096)
def _is_local(name: str) -> bool:
    return bool(_LOCAL_FUNCTION.search(function_of(name)))


def _only_communicates(operator: str) -> bool:
    return bool(_COMMUNICATING_OPERATOR.match(operator)) and not _ALSO_COMPUTES.search(operator)
