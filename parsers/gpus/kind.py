"""The kind `gpus`."""

from parsers.core.model.columns import AT_SECOND, COUNT, FRACTION, INTEGER, LINE, PROSE, TEXT, Column, ColumnType
from parsers.core.model.findings import Target, rows_of
from parsers.core.model.views import Kind, Row, View, to_source
from parsers.core.tables.data import Data
from parsers.core.words import counted
from parsers.gpus import charts, rows
from parsers.gpus.findings import facts, findings
from parsers.gpus.records import EVENTS, SAMPLES
from parsers.gpus.wording import cursor_on

_CELSIUS, _WATTS, _MHZ, _MIB = (ColumnType("number", unit) for unit in ("°C", "W", "MHz", "MiB"))
_HOST = Column("host", TEXT, "Where the log names one.")
_INDEX = Column("index", INTEGER, "The GPU's number on its host.", label="GPU")
_BUS_ID = Column("bus_id", TEXT, "Its PCI address.")


def _into_its_rows(row: Row) -> Target:
    if row["samples"]:
        return rows_of("gpus.samples", None, run=row["run"], **cursor_on(row))
    return rows_of("gpus.events", None, run=row["run"], **cursor_on(row))


DEVICES = View(
    "devices",
    "Each GPU that a log polls or names.",
    rows=rows.devices,
    columns=(
        _HOST,
        _INDEX,
        _BUS_ID,
        Column("name", TEXT, "Its model.", minor=True),
        Column("samples", COUNT, "Its polls.", minor=True),
        Column("mean_util_frac", FRACTION, "The share of the time in which a kernel ran.", label="busy"),
        Column("max_temp_c", _CELSIUS, "Its highest temperature.", label="max", pooled="max"),
        Column(
            "min_sm_mhz", _MHZ, "Its lowest clock under load or, if it had none, at all.", label="min", pooled="min"
        ),
        Column("throttle", TEXT, "What lowered its clock. A power cap is normal under load."),
        Column("note", PROSE, "A fault, or anything else that sets it apart."),
        Column("mean_temp_c", _CELSIUS, "Its mean temperature.", label="mean", minor=True),
        Column("mean_power_w", _WATTS, "Its mean power.", label="mean", minor=True),
        Column("max_memory_mib", _MIB, "The most memory in use.", label="max", pooled="max", minor=True),
    ),
    charts=charts.CURVES,
    drill=_into_its_rows,
    empty="No GPU is polled or named.",
    noun="GPU",
    in_report=True,
)

EVENT_ROWS = View(
    "events",
    "The driver's errors, one row for each device and code, and the kernel's kills for lack of memory.",
    rows=rows.events,
    columns=(
        Column("time_s", AT_SECOND, "Since the log's first event or, if it has no dates, since boot.", hidden=True),
        _HOST,
        _BUS_ID,
        Column("event", TEXT, "Xid (a GPU), SXid (an NVSwitch), lost GPU or OOM kill."),
        Column("code", INTEGER, "NVIDIA's number for it."),
        Column("count", COUNT, "Its lines. DCGM gives only a GPU's last code."),
        Column("meaning", PROSE, "What the device did."),
        Column("blame", TEXT, "The usual cause, which is no proof."),
        Column("time", TEXT, "Of its first line, as the log has it.", label="first"),
        Column("last_time", TEXT, "Of its last line.", label="last", repeats="time", minor=True),
        Column("process", TEXT, "That was killed or, for an Xid, was using the GPU.", minor=True),
        Column("pid", INTEGER, "That process's id on the host.", minor=True),
        Column("memory_kb", COUNT, "What a killed process held (anon-rss).", label="held kB", minor=True),
        Column("action", PROSE, "What to do first.", minor=True),
        LINE,
    ),
    charts=(charts.event_in_words,),
    drill=to_source,
    empty="There is no Xid, SXid or OOM kill. That does not prove health.",
    in_report=True,
)

SAMPLE_ROWS = View(
    "samples",
    "Each GPU in each poll.",
    rows=rows.samples,
    columns=(
        Column("time_s", AT_SECOND, "Since the log's first poll."),
        _HOST,
        _INDEX,
        Column("util_frac", FRACTION, "The share of the time in which a kernel ran.", label="busy"),
        Column("temp_c", _CELSIUS, "The GPU's temperature.", label="temp"),
        Column("power_w", _WATTS, "The power that it draws.", label="power"),
        Column("sm_mhz", _MHZ, "The clock of its SMs.", label="clock"),
        Column("memory_mib", _MIB, "Its memory in use.", label="memory"),
        Column("poll", INTEGER, "Counted from 1 for each GPU.", minor=True),
        Column("bus_id", TEXT, "Its PCI address.", minor=True),
        LINE,
    ),
    charts=charts.CURVES,
    drill=to_source,
    empty="There is no output of nvidia-smi or DCGM.",
    has_rows=lambda data: data.count(SAMPLES),
)


def _opening_view(data: Data) -> str:
    return (DEVICES if data.count(SAMPLES) or not data.results else EVENT_ROWS).name


def _summary(data: Data) -> str:
    if not data.count(SAMPLES):
        return counted(data.count(EVENTS), "event")
    return counted(len(data.derived(rows.devices)), "GPU")


KIND = Kind(
    "gpus",
    views=(DEVICES, EVENT_ROWS, SAMPLE_ROWS),
    inputs="kernel logs (dmesg, syslog), nvidia-smi's table, CSV, dmon and -q output, dcgmi dmon and dcgm-exporter",
    findings=findings,
    facts=facts,
    opening_view=_opening_view,
    summary=_summary,
    grid=charts.all_curves,
)
