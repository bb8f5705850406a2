"""The table of the cookbook's convert_to_csv.py: the log's order of dimensions, and the older operator names."""

import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.columns import INTEGER, NUMBER, TEXT, Column
from parsers.core.tables.data import Data
from parsers.core.tables.table import Table
from parsers.core.words import listed
from parsers.throughput import rows
from parsers.throughput.analysis.layers import logged_configurations
from parsers.throughput.records import LAYER_FIGURES, PRODUCTS, RESULTS, SERVER_LINES

_OF_SERVING = {RESULTS.name, SERVER_LINES.name}
_OLD_NAMES = {
    "qkv_transform": "attention_key_value_query_transform",
    "attention_score": "attention_key_query_prob",
    "attention_over_value": "attention_prob_times_values",
}
# The script never found this one. It goes last, so that every other column keeps its place.
_LAST_COLUMN = "attention_dropout"
_LAST_THREE_SIZES = r"(?P<m>\d+)x(?P<n>\d+)x(?P<k>\d+)(?:,|$)"
_TYPE_OF_DTYPE_KIND = {"i": INTEGER, "f": NUMBER}


def script_table(data: Data) -> Table:
    """One log as the script's table. With several kinds of result it has the columns of all."""
    logs = [result.source.name for result in data.results if not result.tables.keys() & _OF_SERVING]
    if not logs:
        raise GpulensError("the log has no matrix products or layers. Try: gpulens show throughput.serving, or .server")
    if len(logs) > 1:
        raise GpulensError(f"this report is of one log, and there are {listed(logs)}. Name one")
    frames = [frame for frame in (_products(data), _configurations(data)) if len(frame)]
    if not frames:
        raise GpulensError("the log has no matrix products or layers. For nccl-tests: gpulens export throughput.nccl")
    frame = pd.concat(frames, ignore_index=True)
    columns = tuple(
        Column(str(name), _TYPE_OF_DTYPE_KIND.get(values.dtype.kind, TEXT), "") for name, values in frame.items()
    )
    return Table("the converted log", frame, columns)


def _products(data: Data) -> pd.DataFrame:
    products = data.records(PRODUCTS)
    sizes = products["shape"].str.extract(_LAST_THREE_SIZES).astype("Int64")
    if (products["op"] != "mm").any():
        sizes.insert(0, "b", products["b"].astype("Int64"))
    return sizes.assign(throughput=products["tflops"])


def _configurations(data: Data) -> pd.DataFrame:
    """Each configuration's keys, then a column for each operator and each of the layer's figures."""
    frame = data.derived(logged_configurations).set_index("configuration_line").drop(columns="run")
    values = pd.concat([_operator_values(data), _figure_values(data)])
    for name in sorted(values["name"].unique(), key=lambda name: name == _LAST_COLUMN):
        frame[name] = values[values["name"] == name].groupby("configuration_line")["value"].last()
    return frame


def _operator_values(data: Data) -> pd.DataFrame:
    """Each operator's throughput or, for a memory-bound one, its time."""
    ops = data.derived(rows.ops)
    names = ops["op"].astype("str").replace(_OLD_NAMES)
    return ops[["configuration_line"]].assign(name=names, value=ops["tflops"].fillna(ops["time_s"]))


def _figure_values(data: Data) -> pd.DataFrame:
    figures = data.records(LAYER_FIGURES, "configuration_line", "name", "value")
    names = figures["name"].astype("str").str.replace("_tflops", "_throughput").str.removesuffix("_s")
    return figures.assign(name=names)
