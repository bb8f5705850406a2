"""What sort of work a kernel does, from its own name and its operator's."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from parsers.core.tables.data import Data
from parsers.kernels.analysis.traces import events_of
from parsers.kernels.records import COMM
from parsers.kernels.records.names import function_of

COMMUNICATION = "communication"
OTHER = "other"

# The first that fits counts. Convolutions and attention are built from GEMMs, so they come before those.
_PATTERNS = {
    "attention": r"flash_?(?:fwd|bwd|att)|flash::|fmha|attention|attn|(?<![a-z])(?:mha|mla|sdpa)(?![a-z])|"
    r"batch(?:prefill|decode)|scaled_dot_product",
    "convolution": r"conv(?![e])|fprop|dgrad|wgrad|winograd|igemm_(?:fwd|bwd|wrw)|im2d?2?col|col2im|im2d2col",
    "optimizer": r"multi_tensor_apply|(?<!h)adam|adagrad|(?<![a-z])(?:sgd|lamb|lion)(?![a-z])|rmsprop|"
    r"_foreach_(?!copy)|optimizer",
    "gemm": r"(?<!fb)gemm|f8f8bf16|gemv|matmul|nvjet|^cijk_|xmma|cublas|splitk|marlin|fused_moe|fmoe|triton_tem_|"
    r"(?<![a-z])(?:add|b|badd?b|addb)?mm(?![a-z])|::linear",
    "normalisation": r"(?:layer|batch|group|instance|rms)_?norm|rms_?n|(?<![a-z])(?:bn|ln)_(?:fw|bw)|softmax|"
    r"gammabeta|rowwisemoments",
    "reduction": r"reduc(?:e|tion)|triton_(?:red|per)_|sort|scan|top_?k|argm(?:ax|in)|cumsum|pool|nll_loss|"
    r"cross_?entropy|embedding_?bag|split_embedding|histogram|nonzero|unique|norm|::(?:sum|mean|a?max|a?min)\b",
    "elementwise": r"elementwise|pointwise|triton_poi_|copy|cast|convert|fill|transpose|permute|nchwtonhwc|nhwctonchw|"
    r"index|gather|scatter|embedding|gelu|silu|relu|swiglu|act_and_mul|activation|rope|rotary|dropout|quant|cache|"
    r"upsample|pad|tensorop|optensor|::(?:add|sub|mul|div|cat|clamp|where)_?\b",
}
_RULES = {category: re.compile(pattern) for category, pattern in _PATTERNS.items()}
CATEGORIES = (*_RULES, COMMUNICATION, OTHER)

# A compiler names a kernel after the operators around it, including those that it does not run.
_GENERATED = re.compile(r"triton_(poi|red|per|tem|for)_")
_GENERATED_CATEGORIES = {
    "poi": "elementwise",
    "red": "reduction",
    "per": "reduction",
    "tem": "gemm",
    "for": "optimizer",
}
_MAY_SERVE_ANOTHER = ("gemm", OTHER)
_BUILT_FROM_GEMMS = ("attention", "convolution")
_ENTRY_POINT = re.compile(r"(?:kernel2?|kentry)$")  # of a library, whose arguments say what it runs
_LONGEST_NAME = 1000  # characters that are searched


def category_of_each_event(data: Data) -> pd.Categorical:
    events = events_of(data)
    pairs = events.groupby(["name", "operator"], dropna=False)
    of_pairs = [
        category_of(name, operator if isinstance(operator, str) else "") for name, operator in pairs.size().index
    ]
    codes = np.array([CATEGORIES.index(category) for category in of_pairs], np.int8)[pairs.ngroup()]
    codes[events["class_code"] == COMM] = CATEGORIES.index(COMMUNICATION)
    return pd.Categorical.from_codes(codes, pd.Index(CATEGORIES, dtype=object))


def category_of(kernel: str, operator: str) -> str:
    """The kernel's own name decides. Its operator does where that says nothing, or is only a GEMM within more."""
    own = _of_kernel(kernel)
    if own not in _MAY_SERVE_ANOTHER:
        return own
    of_operator = _first_that_fits(operator)
    return of_operator if own == OTHER or of_operator in _BUILT_FROM_GEMMS else own


@lru_cache(4096)
def _of_kernel(name: str) -> str:
    function = function_of(name).lower()
    if generated := _GENERATED.match(function):
        category, named_after = _GENERATED_CATEGORIES[generated[1]], _first_that_fits(function)
        is_more_exact = (category, named_after) in (("reduction", "normalisation"), ("gemm", "attention"))
        return named_after if is_more_exact else category
    category = _first_that_fits(function)
    if category == OTHER and _ENTRY_POINT.search(function):
        return _first_that_fits(name)
    return category


@lru_cache(4096)
def _first_that_fits(name: str) -> str:
    text = name[:_LONGEST_NAME].lower()
    return next((category for category, rule in _RULES.items() if rule.search(text)), OTHER)
