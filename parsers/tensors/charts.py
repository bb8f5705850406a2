"""The charts of the tensor views."""

import numpy as np

from parsers.core.model.figures import Bars, Figure, Histogram, LineChart, Mark, Note, Panels, Series
from parsers.core.model.views import Chart, Focus, Row
from parsers.core.quantities import GIGABYTE, number
from parsers.tensors import options
from parsers.tensors.analysis.formats import FORMATS, QuantisationFormat
from parsers.tensors.analysis.histograms import StoredHistograms
from parsers.tensors.records import dumps
from parsers.tensors.rows import channels_of_tensor, record_of

_ROLES = {dumps.ORIGINAL: "original", dumps.RESTORED: "restored", dumps.CODES: "codes"}


def distribution(focus: Focus) -> Figure | None:
    """A histogram of the values. The full screen has linear and log counts, and all three tensors of a dump."""
    record = _cursor_record(focus)
    if record is None:
        return None
    if not focus.large or record["histograms"] is None:
        return _histogram(record)
    shown: list[Row | None] = [record]
    if record["layer"] and record["name"] in dumps.TENSOR_NAMES:
        shown = [_record_in_file(focus, name) for name in dumps.TENSOR_NAMES]
    panels = []
    for tensor in shown:
        if tensor:
            panels += [_histogram(tensor, log_counts=False), _histogram(tensor, log_counts=True)]
    return Panels(f"{record['layer'] or record['name']} · linear and log counts", panels)


def distribution_of(name: str) -> Chart:
    """The chart of one named tensor in the cursor's dump."""

    def chart(focus: Focus) -> Figure | None:
        record = _record_in_file(focus, name)
        return _histogram(record) if record else None

    return chart


def magnitudes(focus: Focus) -> Figure | None:
    """A histogram of log2 |x|, with marks for the range that a format can hold."""
    record = _cursor_record(focus)
    if record is None:
        return None
    if record["absmax"] is None:
        return _nothing_to_draw(record)
    if record["absmax"] == 0:
        return Note(_title(record), "It is all zeros.")
    format = FORMATS[focus.row.get("format") or focus.data.option(options.QUANT_FORMAT)]
    block = format.fixed_block or focus.data.option(options.BLOCK)
    summary = f"{format.name}'s range"
    if block != options.PER_TENSOR:
        summary += " in the block with the largest value"
    points, weights = StoredHistograms.unpacked(record["histograms"]).of_log2_magnitudes()
    marks = _range_marks(format, record["absmax"])
    return Histogram(f"{_title(record)} · log2 |x|", points, weights, marks, summary=summary)


def sqnr_by_format(focus: Focus) -> Figure | None:
    record = _cursor_record(focus)
    if record is None:
        return None
    of_tensor = (focus.rows["file"] == record["file"]) & (focus.rows["name"] == record["name"])
    candidates = focus.rows[of_tensor]
    formats = candidates["format"].tolist()
    labels = [f"{name} · {bits:.3g} bits" for name, bits in zip(formats, candidates["bits_per_value"], strict=True)]
    sqnr = candidates["sqnr_db"].to_numpy()
    flags = {int(bar): "exact" for bar in np.flatnonzero(np.isposinf(sqnr))}
    flags |= {int(bar): "cheapest" for bar in np.flatnonzero(candidates["cheapest"])}
    cursor = formats.index(focus.row["format"])
    target = Mark(focus.data.option(options.TARGET_SQNR), "target")
    title = f"{_title(record)} · SQNR, dB"
    return Bars(title, labels, {"SQNR": sqnr}, cursor, flags, threshold=target, flags_warn=False)


def size_by_format(focus: Focus) -> Figure:
    rows = focus.rows[focus.rows["run"] == focus.row["run"]]
    formats = rows["format"].tolist()
    flags = {bar: f"{misses:,} miss" for bar, misses in enumerate(rows["misses"]) if misses}
    sizes = np.append(rows["size_gb"], focus.row["stored_gb"])
    cursor = formats.index(focus.row["format"])
    return Bars("size", [*formats, "as stored"], {"size": sizes}, cursor, flags, GIGABYTE)


def absmax_by_channel(focus: Focus) -> Figure | None:
    record = _cursor_record(focus)
    if record is None:
        return None
    channels = channels_of_tensor(focus.data, record)
    if channels is None:
        return None
    series = Series("absmax", channels["channel"], channels["absmax"])
    return LineChart(
        f"{_title(record)} · absmax", [series], "channel", marks=[Mark(focus.row["channel"], "this row", "cursor")]
    )


def _cursor_record(focus: Focus) -> Row | None:
    """The record of the cursor's tensor. A row of the error view has no name, and stands for its original."""
    return _record_in_file(focus, focus.row.get("name", dumps.ORIGINAL))


def _record_in_file(focus: Focus, name: str) -> Row | None:
    return record_of(focus.data, focus.row["file"], name)


def _title(record: Row) -> str:
    name: str = record["name"]
    if not record["layer"]:
        return name
    return f"{record['layer']} · {_ROLES.get(name, name)}"


def _nothing_to_draw(record: Row) -> Note:
    if record["nan"] is None:
        reason = record["note"] or "Its values have not been read yet."
    elif record["count"]:
        reason = "It has no finite values."
    else:
        reason = "It is empty."
    return Note(_title(record), reason)


def _histogram(record: Row, log_counts: bool | None = None) -> Figure:
    if record["histograms"] is None:
        return _nothing_to_draw(record)
    points, weights = StoredHistograms.unpacked(record["histograms"]).of_values(record["min"], record["max"])
    finite = record["count"] - record["nan"] - record["inf"]
    statistics = " · ".join(f"{name} {number(record[name], 3)}" for name in ("min", "max", "mean", "std"))
    return Histogram(_title(record), points, weights, log_counts=log_counts, summary=f"n {finite:,} · {statistics}")


def _range_marks(format: QuantisationFormat, absmax: float) -> list[Mark]:
    """The smallest and largest magnitude that the format holds, under the scale of the tensor's largest value."""
    scale = float(format.scale_of_largest(absmax)[0])
    if not scale:
        return []
    return [
        Mark(float(np.log2(format.element.smallest * scale)), f"{format.name} min"),
        Mark(float(np.log2(format.element.largest * scale)), f"{format.name} max"),
    ]
