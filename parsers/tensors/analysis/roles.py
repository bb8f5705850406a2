"""What a tensor is for, as far as its name tells."""

import pandas as pd

_COPY = r"(?: #\d+)?$"
_WEIGHT = rf"(?:^|\.)weight{_COPY}"
# Not a bare `scale`, `logit_scale` or `layer_scale`: those are learnt, and may be 0 or negative.
_QUANTISATION_SCALE = (
    r"(?:(?:^|[._])(?:(?:weight|input|output|activation|act|q|k|v|kv|prob)(?:_global)?_scales?(?:_inv|_2)?|scale_inv)"
    r"|\.(?:weight\.scale|scales|scale_weight|scale_input))" + _COPY
)
_OPTIMIZER_STATE = r"(?:^|\.)(?:opt|optim\w*|state\.\d+|(?:max_)?exp_avg\w*|square_avg|momentum_buffer)(?:\.|$)"
_STARTS_AS_ZEROS = r"(?i)lora|adapter|oft_|zero_|adaLN|controlnet"
_STARTS_INFINITE = r"(?i)mask|min|max|best|bound|limit|thresh|patience|score"


def is_weight(tensors: pd.DataFrame) -> "pd.Series[bool]":
    return _named(tensors, _WEIGHT) & ~is_optimizer_state(tensors)


def is_scale(tensors: pd.DataFrame) -> "pd.Series[bool]":
    return _named(tensors, _QUANTISATION_SCALE) & ~is_optimizer_state(tensors)


def is_optimizer_state(tensors: pd.DataFrame) -> "pd.Series[bool]":
    return _named(tensors, _OPTIMIZER_STATE)


def may_start_as_zeros(tensors: pd.DataFrame) -> "pd.Series[bool]":
    return _named(tensors, _STARTS_AS_ZEROS)


def may_be_infinite_by_design(tensors: pd.DataFrame) -> "pd.Series[bool]":
    """Masks may have any name. A single infinite value must be called like a running minimum or a bound."""
    could_be_a_mask = (tensors["count"] > 1) | _named(tensors, _STARTS_INFINITE)
    return could_be_a_mask & ~is_scale(tensors) & ~is_weight(tensors)


def _named(tensors: pd.DataFrame, pattern: str) -> "pd.Series[bool]":
    return tensors["name"].str.contains(pattern)
