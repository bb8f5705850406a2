"""The blocks of a transformer benchmark as tables. A block is a configuration line and the results that follow it."""

import pandas as pd

from parsers.core.tables.data import Data
from parsers.throughput.records import CONFIGURATIONS, LAYER_FIGURES, LayerFigure

BLOCK_KEY = ["run", "configuration_line"]

# The keys of a configuration that always have a column, and their help.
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
LABELS = {
    "num_attention_heads": "heads",
    "tensor_mp_size": "TP",
    "train_micro_batch_size_per_gpu": "micro batch",
    "train_batch_size": "batch",
    "pipeline_mp_size": "PP",
    "dp_size": "DP",
}
FIGURES = tuple(
    LayerFigure(section, part, is_duration)
    for part in ("transformer", "attention", "mlp")
    for is_duration in (False, True)
    for section in ("estimated", "actual")
)
FIGURE_NAMES = tuple(figure.name for figure in FIGURES)


def logged_configurations(data: Data) -> pd.DataFrame:
    """Each block's configuration as text, with only the keys that the logs have."""
    pairs = data.records(CONFIGURATIONS, "run", "line", "key", "value").rename(columns={"line": "configuration_line"})
    names_another_column = pairs["key"].isin([*BLOCK_KEY, *FIGURE_NAMES])
    return _one_row_per_block(pairs[~names_another_column], column_names="key")


def configurations(data: Data) -> pd.DataFrame:
    """Each block's configuration, with every one of the KEYS as a column of integers."""
    frame = data.derived(logged_configurations)
    absent = [key for key in KEYS if key not in frame]
    frame = frame.reindex(columns=[*frame.columns, *absent])
    digits = {key: frame[key].astype("str").str.extract(r"^([0-9]{1,18})$", expand=False) for key in KEYS}
    return frame.assign(**{key: values.astype("Int64") for key, values in digits.items()})


def figures(data: Data) -> pd.DataFrame:
    """The FIGURES of each block that has any."""
    values = data.records(LAYER_FIGURES, *BLOCK_KEY, "name", "value")
    return _one_row_per_block(values, column_names="name").reindex(columns=[*BLOCK_KEY, *FIGURE_NAMES])


def _one_row_per_block(values: pd.DataFrame, column_names: str) -> pd.DataFrame:
    """Pivots a table with a row for each value. The columns come in the order in which the log first names them."""
    values = values.astype({"run": "str", column_names: "str"})
    values = values.drop_duplicates([*BLOCK_KEY, column_names], keep="last")
    in_order = list(values[column_names].unique())
    wide = values.pivot(index=BLOCK_KEY, columns=column_names, values="value")[in_order]
    return values[BLOCK_KEY].drop_duplicates().join(wide, on=BLOCK_KEY)
