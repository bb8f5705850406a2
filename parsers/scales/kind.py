"""The scale views."""

from collections.abc import Iterator
from dataclasses import replace

from parsers.core.model.columns import BOOLEAN, COUNT, FRACTION, INTEGER, LINE, NUMBER, TEXT, Column
from parsers.core.model.findings import rows_of
from parsers.core.model.views import Gate, Kind, View, descending, into, to_source
from parsers.core.tables.charts import bars
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.scales import charts, options, records, rows
from parsers.scales.analysis import exports
from parsers.scales.analysis.layers import UNSTABLE_CV
from parsers.scales.findings import findings
from parsers.scales.findings.quantisers import OUTLIER_TIMES_MEDIAN
from parsers.scales.records import SCALES

_FORMAT = Column("format", TEXT, "The quantisation format; nvfp4 in a legacy log.", key=True)
_MODE = Column("mode", TEXT, "dynamic: computed from the input. provided: read from the checkpoint.", key=True)
_LAYER = Column("layer", TEXT, "The linear layer.", key=True)
_COUNT = Column("count", COUNT, "Records.")
_CV = Column(
    "scale_cv",
    NUMBER,
    "Standard deviation ÷ mean of the scale. Unstable from 0.4.",
    worse="higher",
    threshold=UNSTABLE_CV,
)
_LAYER_TYPE_HELP = "The layer's name with * for its block's number."
_BLOCK_HELP = "The layer's name up to its block's number."


def _has_records(data: Data) -> int:
    return data.count(SCALES)


def _statistics_of(value: str) -> Iterator[Column]:
    yield Column(f"{value}_min", NUMBER, f"Smallest {value}.", pooled="min")
    yield Column(f"{value}_max", NUMBER, f"Largest {value}.", worse="higher", pooled="max")
    yield Column(f"{value}_mean", NUMBER, f"Mean {value}.")
    yield Column(f"{value}_std", NUMBER, f"Population standard deviation of the {value}.", worse="higher")
    yield Column(f"{value}_kurtosis", NUMBER, "Excess kurtosis; empty if all values are equal.")
    yield Column(
        f"{value}_outlier_frac_3std",
        FRACTION,
        "Share more than 3 standard deviations from the mean.",
        label=f"{value} outliers",
    )
    yield Column(f"{value}_p*", NUMBER, f"Each of --percentiles of the {value}, exact, linearly interpolated.")


LAYERS = View(
    "layers",
    "How much each layer's input varies from call to call.",
    rows=rows.layers,
    columns=(
        _LAYER,
        _FORMAT,
        _MODE,
        _COUNT,
        _CV,
        *_statistics_of("scale"),
        *_statistics_of("amax"),
        Column("scale_step_*_steps", COUNT, "With --steps: how many steps had records.", pooled="max"),
        Column("scale_step_*", NUMBER, "With --steps: mean, min and max over the steps of each step's percentile."),
        Column("non_finite", COUNT, "Records with a NaN or infinite scale, which the statistics leave out."),
        Column("layer_type", TEXT, _LAYER_TYPE_HELP, hidden=True),
        Column("block", TEXT, _BLOCK_HELP, hidden=True),
    ),
    sort=descending("scale_cv"),
    charts=(charts.layer_histogram, charts.scale_over_time, charts.layer_step_heatmap),
    drill=into("scales.records", on=("format", "mode", "layer")),
    gate=Gate("scale_cv", noise=0.05),
    noun="layer",
    has_rows=_has_records,
    in_report=True,
)

CALIBRATION = View(
    "calibration",
    "The static scale to ship for each layer, and how often it would clip.",
    rows=rows.calibration,
    columns=(
        _LAYER,
        _FORMAT,
        Column("input_scale", NUMBER, "--percentile of the dynamic scales × --margin; empty if that is 0."),
        Column(
            "clip_frac", FRACTION, "Share of records whose scale exceeds input_scale.", worse="higher", label="clips"
        ),
        Column("unstable", BOOLEAN, "Whether scale_cv is 0.4 or more: no static scale fits."),
        _CV,
        _COUNT,
        Column("provided_scale", NUMBER, "The scale that the checkpoint has now.", shown_after="clip_frac"),
        Column(
            "provided_clip_frac",
            FRACTION,
            "Share of records whose scale exceeds that one.",
            worse="higher",
            shown_after="provided_scale",
            label="provided clips",
        ),
        Column("unsafe", BOOLEAN, "Whether it is unstable, has no scale to ship, or has a scale_overflow."),
    ),
    charts=(charts.calibrated_histogram, charts.scale_over_time),
    drill=lambda row: rows_of(
        "scales.records", run=row["run"], format=row["format"], mode="dynamic", layer=row["layer"]
    ),
    empty="Calibration needs dynamic records, and this log has none.",
    options=(options.PERCENTILE, options.MARGIN),
    exports=(exports.SAFETENSORS, exports.UNSTABLE_LIST),
    noun="layer",
    has_rows=_has_records,
    in_report=True,
)

STEPS = View(
    "steps",
    "Each layer's dynamic scale at each denoising step.",
    rows=rows.steps,
    columns=(
        _LAYER,
        _FORMAT,
        Column("step", INTEGER, "Record i of a layer belongs to step (i ÷ cfg_passes) mod steps.", key=True),
        _COUNT,
        Column("scale", NUMBER, "--step-percentile of the scale within the step."),
    ),
    charts=(charts.layer_step_heatmap, charts.scale_by_step),
    drill=into("scales.records", on=("format", "layer")),
    empty="A log does not say how many steps an image takes: give --steps N, or press O to set it.",
    options=(options.STEPS, options.CFG_PASSES, options.STEP_PERCENTILE),
    has_rows=lambda data: data.option(options.STEPS),
)

_POOLED = (
    _FORMAT,
    Column("layers", COUNT, "Layers with dynamic records."),
    Column("unstable_layers", COUNT, "Those whose scale_cv is 0.4 or more.", worse="higher"),
    Column("mean_scale_cv", NUMBER, "Mean of their scale_cv.", worse="higher", threshold=UNSTABLE_CV),
    Column("max_scale_cv", NUMBER, "Largest of their scale_cv.", worse="higher", threshold=UNSTABLE_CV, pooled="max"),
    Column("amax_max", NUMBER, "Largest amax in any of them.", worse="higher", pooled="max"),
)

TYPES = View(
    "types",
    "Layers of one type across all blocks: does trouble follow the type?",
    rows=rows.layer_types,
    columns=(Column("layer_type", TEXT, _LAYER_TYPE_HELP, key=True), *_POOLED),
    sort=descending("mean_scale_cv"),
    charts=(bars("mean_scale_cv", by=("layer_type", "format")),),
    drill=into("scales.layers", on=("format", "layer_type")),
    has_rows=_has_records,
)

BLOCKS = View(
    "blocks",
    "The layers of each block: does trouble follow depth?",
    rows=rows.blocks,
    columns=(Column("block", TEXT, _BLOCK_HELP, key=True), *_POOLED),
    charts=(bars("mean_scale_cv", by=("block", "format")),),
    drill=into("scales.layers", on=("format", "block")),
    has_rows=_has_records,
)

RECORDS = View(
    "records",
    "Every record, in the log's order.",
    rows=rows.records,
    columns=(
        LINE,
        replace(_FORMAT, key=False),
        replace(_MODE, key=False),
        replace(_LAYER, key=False),
        Column("scale", NUMBER, "The scale used for this call, as printed.", keeps_nan=True),
        Column("amax", NUMBER, "Largest magnitude of the input; empty for a provided scale.", pooled="max"),
        Column("shape", TEXT, "The input's shape."),
    ),
    drill=to_source,
    has_rows=_has_records,
)

QUANTISERS = View(
    "quantisers",
    "Each quantiser of a ModelOpt summary, and each static scale of a checkpoint.",
    rows=rows.quantisers,
    columns=(
        Column("layer", TEXT, "The layer that it belongs to.", key=True),
        Column("role", TEXT, "What it quantises: input, weight, output, or a part of attention.", key=True),
        Column("format", TEXT, "Empty if it is disabled, or if a checkpoint does not show it."),
        Column("enabled", BOOLEAN, "Outputs and lm_head are usually not."),
        Column(
            "amax",
            NUMBER,
            "The largest magnitude that it expects; empty if dynamic.",
            shown_after="role",
            worse="higher",
            pooled="max",
        ),
        Column(
            "times_median",
            NUMBER,
            "amax ÷ the median of the model's quantisers of this role.",
            label="× median",
            shown_after="amax",
            pooled="max",
            threshold=OUTLIER_TIMES_MEDIAN,
        ),
    ),
    sort=descending("times_median"),
    charts=(bars("amax", by=("layer", "role")),),
    drill=to_source,
    empty="No ModelOpt summary, and no checkpoint with static scales.",
    noun="quantiser",
    has_rows=lambda data: data.count(records.QUANTISERS),
)

STATISTICS = View(
    "statistics",
    "Transformer Engine's statistics of each tensor over training.",
    rows=rows.statistics,
    columns=(
        _LAYER,
        Column("tensor", TEXT, "activation, gradient, weight, output, wgrad or dgrad.", key=True),
        Column("statistic", TEXT, "As logged. underflows% is a percentage.", key=True),
        _COUNT,
        Column(
            "first", NUMBER, "The first value. With four decimals, 0 only means small.", is_mixed=True, keeps_nan=True
        ),
        Column("last", NUMBER, "The last value.", is_mixed=True, keeps_nan=True, trend="trend"),
        Column("max", NUMBER, "The largest value, iteration 0 included.", is_mixed=True, keeps_nan=True, pooled="max"),
    ),
    charts=(charts.statistic_curve, charts.layer_iteration_heatmap),
    drill=to_source,
    empty="No nvdlfw_inspect statistics here.",
    noun="statistic",
    has_rows=lambda data: data.count(records.STATISTICS),
)


def _opening_view(data: Data) -> str:
    return next((view.name for view in (LAYERS, QUANTISERS, STATISTICS) if view.has_rows(data)), LAYERS.name)


def _summary(data: Data) -> str:
    types = (SCALES, records.QUANTISERS, records.STATISTICS)
    layers = {layer for type in types for layer in data.records(type, "layer")["layer"].cat.categories}
    return counted(len(layers), "layer")


KIND = Kind(
    "scales",
    views=(LAYERS, CALIBRATION, STEPS, TYPES, BLOCKS, RECORDS, QUANTISERS, STATISTICS),
    inputs="scale logs, Transformer Engine's statistics, ModelOpt's summaries, and FP8 or NVFP4 checkpoints",
    opening_view=_opening_view,
    findings=findings,
    summary=_summary,
)
