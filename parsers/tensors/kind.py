"""The tensor views."""

from dataclasses import replace

from parsers.core.model.columns import (
    BOOLEAN,
    COUNT,
    DECIBELS,
    FRACTION,
    GIGABYTES,
    INTEGER,
    NUMBER,
    PATH,
    PROSE,
    TEXT,
    Column,
)
from parsers.core.model.findings import Rows, Target, rows_of
from parsers.core.model.terms import Term, equalities
from parsers.core.model.views import Gate, Kind, Row, View, ascending, descending, into
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.tensors import charts, limits, options, rows
from parsers.tensors.analysis.dump_error import LOW_SQNR_DB, MUCH_UNDERFLOW
from parsers.tensors.findings import findings
from parsers.tensors.records import ERRORS, TENSORS, dumps
from parsers.tensors.records.shards import checkpoint_of

_LAYER = Column("layer", TEXT, "The layer of a quantisation dump; empty for other files.", key=True)
_NAME = Column("name", TEXT, "The tensor's key in its file. Nested keys are joined with dots.", key=True)
_AW = Column("aw", TEXT, "Whether a dump is of an activation or a weight.", key=True, label="side")
_FB = Column("fb", TEXT, "Whether a dump is of the forward or the backward pass.", key=True, label="pass")
_FILE = Column("file", PATH, "The file that holds the tensor.")
_CHECKPOINT = Column(
    "checkpoint", PATH, "What the shards of one save have in common; for any other file, its run.", hidden=True
)
_SQNR = Column("sqnr_db", DECIBELS, "Signal to quantisation noise. Each further bit adds about 6 dB.", worse="lower")
_UNDERFLOW = Column("underflow_frac", FRACTION, "Share of the non-zero values that come back as 0.", worse="higher")

STATS = View(
    "stats",
    "Each tensor's range and distribution. The figures are of its finite values.",
    rows=rows.stats,
    columns=(
        _LAYER,
        _NAME,
        Column("dtype", TEXT, "The element type, as PyTorch names it.", shown_after="inf"),
        Column("shape", TEXT, "The size of each axis.", shown_after="dtype"),
        Column("absmax", NUMBER, "Largest magnitude.", worse="higher", pooled="max"),
        Column("std", NUMBER, "Population standard deviation."),
        Column("nan", COUNT, "NaN values.", worse="higher"),
        Column("inf", COUNT, "Infinite values.", worse="higher"),
        Column(
            "kurtosis", NUMBER, "Excess kurtosis: 0 for a normal distribution, large with outliers.", worse="higher"
        ),
        Column("zero_frac", FRACTION, "Share that is exactly 0.", label="zeros"),
        Column("min", NUMBER, "Smallest value.", pooled="min"),
        Column("max", NUMBER, "Largest value.", pooled="max"),
        Column("mean", NUMBER, "Mean value."),
        Column("count", COUNT, "Values, finite or not."),
        _AW,
        _FB,
        _FILE,
        Column("note", PROSE, "Why a tensor has no statistics, why to doubt them, or what it is a shard of."),
        _CHECKPOINT,
    ),
    charts=(charts.distribution, charts.magnitudes),
    drill=into("tensors.channels", on=("file", "name")),
    options=(options.QUANT_FORMAT,),
    gate=Gate("nan"),
    noun="tensor",
    in_report=True,
)

ERROR = View(
    "error",
    "What quantising lost in each dump, over the values that are finite before and after.",
    rows=rows.error,
    columns=(
        _LAYER,
        replace(_SQNR, threshold=LOW_SQNR_DB),
        replace(_UNDERFLOW, threshold=MUCH_UNDERFLOW),
        _AW,
        _FB,
        Column(
            "max_abs_error", NUMBER, "Largest difference between original and restored.", worse="higher", pooled="max"
        ),
        Column("mse", NUMBER, "Mean squared difference.", worse="higher"),
        _FILE,
    ),
    sort=ascending("sqnr_db"),
    charts=(
        charts.distribution,
        charts.distribution_of(dumps.RESTORED),
        charts.distribution_of(dumps.CODES),
        charts.magnitudes,
    ),
    drill=lambda row: rows_of("tensors.formats", {"cheapest": True}, run=row["run"], file=row["file"]),
    empty="The error needs a dump with `tensor` and `RQtensor`. For any other tensor, see tensors.formats.",
    options=(options.QUANT_FORMAT,),
    gate=Gate("sqnr_db", noise=0.5),
    noun="dump",
    has_rows=lambda data: data.count(ERRORS),
    in_report=True,
)

FORMATS = View(
    "formats",
    "What each floating-point tensor would lose in each format.",
    rows=rows.formats,
    columns=(
        _LAYER,
        _NAME,
        Column("format", TEXT, "The candidate format.", key=True),
        _SQNR,
        Column("cheapest", BOOLEAN, "Whether it has the fewest bits of the formats that reach --target-sqnr."),
        Column("bits_per_value", NUMBER, "Bits stored for each value, scales included.", worse="higher"),
        _UNDERFLOW,
        Column("block", TEXT, "Rows x columns of values that share a scale."),
        Column("scales", COUNT, "Scales to store. nvfp4 has one more than it has blocks."),
        _AW,
        _FB,
        _FILE,
        _CHECKPOINT,
    ),
    charts=(charts.sqnr_by_format, charts.magnitudes),
    drill=into("tensors.channels", on=("file", "name")),
    empty="Formats are tried on floating-point tensors with a finite value, but not on a dump's RQtensor or Qtensor.",
    options=(options.BLOCK, options.TARGET_SQNR),
    narrow_by=rows.TENSOR_KEYS,
)

CHANNELS = View(
    "channels",
    "Each place along a tensor's last axis. A few large ones force a coarse scale on all the others.",
    rows=rows.channels,
    columns=(
        _LAYER,
        _NAME,
        Column("channel", INTEGER, "Index along the last axis.", key=True),
        Column("absmax", NUMBER, "Largest finite magnitude in the channel.", worse="higher", pooled="max"),
        Column(
            "vs_median",
            NUMBER,
            "absmax ÷ the median absmax of the channels that are not 0.",
            worse="higher",
            pooled="max",
        ),
        Column("rms", NUMBER, "Root mean square: near absmax if the channel is large throughout."),
        Column("non_finite", COUNT, "NaN and infinite values in the channel.", worse="higher"),
        _AW,
        _FB,
        _FILE,
    ),
    sort=descending("vs_median"),
    charts=(charts.absmax_by_channel,),
    drill=into("tensors.formats", on=("file", "name")),
    empty=f"Channels need a tensor that has statistics, and a last axis of at most {limits.CHANNELS:,}.",
    narrow_by=rows.TENSOR_KEYS,
)


def _into_format(row: Row) -> Target:
    """Opens the tensors that miss the target or, if none does, all of them."""
    where = equalities({"checkpoint": row["run"], "format": row["format"]})
    if row["misses"]:
        where += (Term("sqnr_db", "<", str(row["target_db"])),)
    return Rows("tensors.formats", where)


MODEL = View(
    "model",
    "What a whole checkpoint would weigh and lose with its matrices in each format.",
    rows=rows.model,
    columns=(
        Column("format", TEXT, "The candidate format.", key=True),
        Column("size_gb", GIGABYTES, "With every matrix in this format, and the rest as it is.", worse="higher"),
        replace(_SQNR, name="worst_sqnr_db", help="The lowest SQNR of a matrix."),
        replace(_SQNR, name="median_sqnr_db", help="The median SQNR of the matrices."),
        Column("misses", COUNT, "Matrices below --target-sqnr. Enter lists them.", worse="higher"),
        Column("tensors", COUNT, "Matrices that were tried."),
        Column("worst_tensor", TEXT, "The one with the lowest SQNR."),
        Column("mixed_size_gb", GIGABYTES, "If the misses stay as they are.", worse="higher"),
        Column("stored_gb", GIGABYTES, "As it is, without the optimizer's state."),
        Column("note", PROSE, "Says so if shards were not read, and the figures are too low."),
    ),
    charts=(charts.size_by_format,),
    drill=_into_format,
    empty="This needs floating-point tensors with two axes or more.",
    options=(options.BLOCK, options.TARGET_SQNR),
)


def _summary(data: Data) -> str:
    return counted(len(data.records(TENSORS, "name")), "tensor")


KIND = Kind(
    "tensors",
    views=(STATS, ERROR, FORMATS, CHANNELS, MODEL),
    inputs="quantisation dumps and checkpoints: torch.save, .distcp, safetensors, .npy and .npz",
    findings=findings,
    findings_ask_the_disk=True,  # whether a shard exists
    run_of=dumps.run_of,
    set_of=checkpoint_of,
    summary=_summary,
)
