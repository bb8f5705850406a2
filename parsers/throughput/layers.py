"""The rows of throughput.transformer and throughput.ops."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.throughput.records import CONFIGURATIONS, LAYER_FIGURES, OPERATORS

KEYS = {
    "hidden_size": "Width of the layer.",
    "num_attention_heads": "Attention heads.",
    "tensor_mp_size": "Tensor-parallel ranks.",
    "train_micro_batch_size_per_gpu": "Micro-batch size.",
    "seq_length": "Sequence length; older logs do not say.",
    "vocab_size": "Vocabulary size; older logs do not say.",
    "train_batch_size": "Global batch size; older logs do not say.",
    "pipeline_mp_size": "Pipeline stages.",
    "dp_size": "Data-parallel ranks.",
}
FIGURES = tuple(
    f"{section}_{part}{unit}"
    for part in ("", "attention_", "mlp_")
    for unit in ("tflops", "duration_s")
    for section in ("estimated", "actual")
)
_BLOCK = ["run", "configuration_line"]


def _wide(long: pd.DataFrame, names: str) -> pd.DataFrame:
    """A row for each block, with columns in the order that the log first names them."""
    long = long.astype({"run": "str", names: "str"}).drop_duplicates([*_BLOCK, names], keep="last")
    wide = long.pivot(index=_BLOCK, columns=names, values="value")[list(long[names].unique())]
    return long[_BLOCK].drop_duplicates().join(wide, on=_BLOCK)


def logged_configurations(data: Data) -> pd.DataFrame:
    """As text, with only the keys that the logs have."""
    pairs = data.records(CONFIGURATIONS, "run", "line", "key", "value").rename(columns={"line": "configuration_line"})
    reserved = pairs["key"].isin([*_BLOCK, *FIGURES])
    return _wide(pairs[~reserved], "key")


def _configurations(data: Data) -> pd.DataFrame:
    frame = data.derived(logged_configurations)
    frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *KEYS])))
    whole = {key: frame[key].astype("str").str.extract(r"^([0-9]{1,18})$", expand=False) for key in KEYS}
    return frame.assign(**{key: values.astype("Int64") for key, values in whole.items()})


def transformer(data: Data) -> pd.DataFrame:
    figures = _wide(data.records(LAYER_FIGURES, *_BLOCK, "name", "value"), "name").reindex(columns=[*_BLOCK, *FIGURES])
    return data.derived(_configurations).merge(figures, how="left", on=_BLOCK)


def ops(data: Data) -> pd.DataFrame:
    frame = data.records(OPERATORS).astype({"run": "str"})
    frame["time_frac"] = frame["time_s"] / frame.groupby(_BLOCK)["time_s"].transform("sum")
    return frame.merge(data.derived(_configurations)[[*_BLOCK, *KEYS]], how="left", on=_BLOCK)
