"""The charts of the tensor views."""

import numpy as np

from parsers.core.model.figures import Bars, Figure, Histogram, LineChart, Mark, Note, Panels, Series
from parsers.core.model.views import Chart, Focus, Row
from parsers.tensors import options
from parsers.tensors.analysis.formats import FORMATS, as_float32
from parsers.tensors.analysis.histograms import StoredHistograms
from parsers.tensors.records import dumps
from parsers.tensors.rows import channels_of_tensor, record_of

_ROLES = dict(zip(dumps.TENSOR_NAMES, ("original", "restored", "codes"), strict=True))


def _record(focus: Focus, name: str | None = None) -> Row | None:
    """Of the cursor's tensor, or of another in its file. A row of the error view stands for its original."""
    return record_of(focus.data, focus.row["file"], name or focus.row.get("name", dumps.ORIGINAL))


def _title(record: Row) -> str:
    return f"{record['layer']} · {_ROLES.get(record['name'], record['name'])}" if record["layer"] else record["name"]


def _nothing_to_draw(record: Row) -> Note:
    if record["nan"] is None:
        return Note(_title(record), record["note"] or "Its values have not been read yet.")
    return Note(_title(record), "It has no finite values." if record["count"] else "It is empty.")


def _histogram(record: Row, log_counts: bool | None = None) -> Figure:
    if record["histograms"] is None:
        return _nothing_to_draw(record)
    points, weights = StoredHistograms.unpacked(record["histograms"]).of_values(record["min"], record["max"])
    figures = "  ".join(f"{name} {record[name]:.3g}" for name in ("min", "max", "mean", "std"))
    summary = f"n={record['count'] - record['nan'] - record['inf']:,}  {figures}"
    return Histogram(_title(record), points, weights, log_counts=log_counts, summary=summary)


def distribution(focus: Focus) -> Figure | None:
    """With the whole screen: in linear and log counts, and for a dump all of original, restored and codes."""
    if (record := _record(focus)) is None:
        return None
    if not focus.large or record["histograms"] is None:
        return _histogram(record)
    parts = (
        [_record(focus, name) for name in dumps.TENSOR_NAMES]
        if record["layer"] and record["name"] in _ROLES
        else [record]
    )
    panels = [_histogram(part, log_counts) for part in parts if part for log_counts in (False, True)]
    return Panels(f"{record['layer'] or record['name']} · linear and log counts", panels)


def part_of_dump(name: str) -> Chart:
    def chart(focus: Focus) -> Figure | None:
        record = _record(focus, name)
        return _histogram(record) if record else None

    return chart


def magnitudes(focus: Focus) -> Figure | None:
    """Marks what the format can hold under the scale of the tensor's largest value."""
    if (record := _record(focus)) is None:
        return None
    if not record["absmax"]:
        return _nothing_to_draw(record) if record["absmax"] is None else Note(_title(record), "It is all zeros.")
    format = FORMATS[focus.row.get("format") or focus.data.option(options.QUANT_FORMAT)]
    largest = as_float32(np.array([record["absmax"]]))
    scale = float(format.scales(largest, largest[0])[0])
    ends = {"min": format.element.smallest * scale, "max": format.element.largest * scale} if scale else {}
    marks = [Mark(float(np.log2(value)), f"{format.name} {end}") for end, value in ends.items()]
    points, weights = StoredHistograms.unpacked(record["histograms"]).of_log2_magnitudes()
    blocked = (format.block or focus.data.option(options.BLOCK)) != options.PER_TENSOR
    summary = f"{format.name}'s range" + (" in the block with the largest value" if blocked else "")
    return Histogram(f"{_title(record)} · log2 |x|", points, weights, marks, summary=summary)


def sqnr_by_format(focus: Focus) -> Figure | None:
    rows, record = focus.rows, _record(focus)
    if record is None:
        return None
    own = rows[(rows["file"] == record["file"]) & (rows["name"] == record["name"])]
    names = own["format"].tolist()
    labels = [f"{name} · {bits:.3g} bits" for name, bits in zip(names, own["bits_per_value"], strict=True)]
    sqnr = own["sqnr_db"].to_numpy()
    flags = {int(at): "exact" for at in np.flatnonzero(np.isposinf(sqnr))}
    flags |= {int(at): "cheapest" for at in np.flatnonzero(own["cheapest"])}
    return Bars(f"{_title(record)} · SQNR, dB", labels, {"sqnr_db": sqnr}, names.index(focus.row["format"]), flags)


def absmax_by_channel(focus: Focus) -> Figure | None:
    record = _record(focus)
    if record is None or (channels := channels_of_tensor(focus.data, record)) is None:
        return None
    series = Series("absmax", channels["channel"], channels["absmax"])
    return LineChart(f"{_title(record)} · absmax", [series], "channel", marks=[Mark(focus.row["channel"], "this row")])
