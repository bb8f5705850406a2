"""The table of the cookbook's convert_to_csv.py: the log's order of dimensions, and the older operator names."""

import pandas as pd

from parsers.core.errors import GpulensError
from parsers.core.model.columns import INTEGER, NUMBER, TEXT, Column
from parsers.core.tables.data import Data
from parsers.core.tables.table import Table
from parsers.core.words import listed
from parsers.throughput import layers
from parsers.throughput.records import LAYER_FIGURES, PRODUCTS

_OLD_NAMES = {
    "qkv_transform": "attention_key_value_query_transform",
    "attention_score": "attention_key_query_prob",
    "attention_over_value": "attention_prob_times_values",
}
# The script never found this one. It goes last, so that every other column keeps its place.
_ADDED = "attention_dropout"


def script_table(data: Data) -> Table:
    """A log with several kinds of result gives the columns of all, and each row fills its own."""
    if len(data.results) > 1:
        raise GpulensError(f"this report is of one log, and there are {listed(data.runs)}. Name one")
    frames = [frame for frame in (_products(data), _configurations(data)) if len(frame)]
    if not frames:
        raise GpulensError("the log has no matrix products or layers. For nccl-tests: gpulens export throughput.nccl")
    frame = pd.concat(frames, ignore_index=True)
    types = {"i": INTEGER, "f": NUMBER}
    columns = tuple(Column(str(name), types.get(values.dtype.kind, TEXT), "") for name, values in frame.items())
    return Table("the converted log", frame, columns)


def _products(data: Data) -> pd.DataFrame:
    products = data.records(PRODUCTS)
    printed = products["shape"].str.extract(r"(?P<m>\d+)x(?P<n>\d+)x(?P<k>\d+)(?:,|$)").astype("Int64")
    if (products["op"] != "mm").any():
        printed.insert(0, "b", products["b"].astype("Int64"))
    return printed.assign(throughput=products["tflops"])


def _configurations(data: Data) -> pd.DataFrame:
    frame = data.derived(layers.logged_configurations).set_index("configuration_line").drop(columns="run")
    ops = data.derived(layers.ops)
    ops = ops.assign(name=ops["op"].astype("str").replace(_OLD_NAMES), value=ops["tflops"].fillna(ops["time_s"]))
    figures = data.records(LAYER_FIGURES)
    figures["name"] = figures["name"].astype("str").str.replace("_tflops", "_throughput").str.removesuffix("_s")
    values = pd.concat([result[["configuration_line", "name", "value"]] for result in (ops, figures)])
    for name in sorted(values["name"].unique(), key=lambda name: name == _ADDED):
        frame[name] = values[values["name"] == name].groupby("configuration_line")["value"].last()
    return frame
