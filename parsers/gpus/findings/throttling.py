"""`gpu_throttled`: a GPU that lost clock speed, or that runs much hotter than its peers."""

from collections import defaultdict
from collections.abc import Iterator

from parsers.core.model.facts import Fact, Happening
from parsers.core.model.findings import Finding, rows_of
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.gpus.analysis.devices import polled_gpus
from parsers.gpus.analysis.throttling import HARDWARE, HEAT, LIKELY_HEAT, POWER_BRAKE, throttled_gpus
from parsers.gpus.findings.found import Found, span
from parsers.gpus.wording import cursor_on, gpu_name, subject_of

MUCH_HOTTER_C = 15  # than its peers; places in one chassis differ by up to about 10
_WARM_C = 60
_NEAR_THE_LIMIT_C = 85
_COOLING = "Check its airflow, fans and heat sink."
_CAUSES = {
    HEAT: "by heat",
    LIKELY_HEAT: "by heat, it seems",
    POWER_BRAKE: "by a power brake",
    HARDWARE: "by its hardware",
}
_ADVICE = {
    HEAT: _COOLING,
    LIKELY_HEAT: f"The log has no reasons: add clocks_event_reasons.active to the query. {_COOLING}",
    POWER_BRAKE: "The host asks for that when its power supply cannot keep up: check the supplies and their cables.",
    HARDWARE: "Check its cooling and its power supply.",
}


def throttled(data: Data) -> Iterator[Found]:
    slowed = data.derived(throttled_gpus)
    gpus = data.derived(polled_gpus).drop(columns="line").join(slowed, how="inner")
    alike: dict[tuple[int, str], list[Row]] = defaultdict(list)
    for gpu in rows_in(gpus):
        alike[gpu["machine"], gpu["reason"]].append(gpu)
    for own in alike.values():
        is_the_host = len(own) > 1 and len(own) == own[0]["peers"] + 1
        for together in [own] if is_the_host else [[gpu] for gpu in own]:
            finding = _finding(together)
            yield Found(finding, [_fact(gpu, finding) for gpu in together])


def _finding(gpus: list[Row]) -> Finding:
    """Of one GPU, or of all on a host."""
    gpu = gpus[0]
    title = f"{gpu_name(gpu)} is throttled {_CAUSES[gpu['reason']]}"
    subject, blame = subject_of(gpu), ""
    if len(gpus) > 1:
        title = f"All {len(gpus):,} GPUs of {gpu['host'] or 'the host'} are throttled {_CAUSES[gpu['reason']]}"
        subject, blame = gpu["host"] or "host", " As it is all of them, the host is at fault."
    return Finding(
        "warning",
        gpu["run"],
        "gpu_throttled",
        subject,
        message=f"{title}: {', '.join(_figures(gpu))}.{blame} {_ADVICE[gpu['reason']]}",
        evidence=rows_of("gpus.devices", cursor_on(gpu), run=gpu["run"]),
        title=title,
        host=gpu["host"],
        likeness=f"{gpu['run']} {gpu['reason']}",
    )


def _figures(gpu: Row) -> Iterator[str]:
    if gpu["sm_mhz"] is not None:
        usual = f" instead of {gpu['usual_mhz']:,.0f}" if gpu["usual_mhz"] else ""
        yield f"{gpu['sm_mhz']:,.0f} MHz{usual}"
    if gpu["temp_c"] is not None:
        yield f"at {gpu['temp_c']:.0f} °C"
    if gpu["samples"] == 1:
        yield "in its only poll"
    else:
        yield f"in {gpu['polls']:,} of {gpu['samples']:,} polls, from poll {gpu['first_poll']:,} on"


def _fact(gpu: Row, finding: Finding) -> Fact:
    when = span(gpu["since_s"], gpu["until_s"])
    return Fact(
        Happening.THROTTLED,
        gpu["run"],
        gpu["host"],
        None,
        finding.key,
        bus_id=gpu["bus_id"],
        device=gpu["index"],
        wall_s=when,
    )


def hot(data: Data) -> Iterator[Found]:
    """Heat costs nothing until the clock drops."""
    gpus = data.derived(polled_gpus).drop(data.derived(throttled_gpus).index)
    is_hotter = gpus["mean_temp_c"] - gpus["peers_temp_c"] >= MUCH_HOTTER_C
    for gpu in rows_in(gpus[is_hotter & (gpus["mean_temp_c"] >= _WARM_C)]):
        title = f"{gpu_name(gpu)} runs {gpu['mean_temp_c'] - gpu['peers_temp_c']:.0f} °C hotter than its peers"
        message = (
            f"{title}: {gpu['mean_temp_c']:.0f} °C against {gpu['peers_temp_c']:.0f} °C under the same load. "
            f"No loss of clock speed is logged, but it is likely to be the first to throttle. {_COOLING}"
        )
        finding = Finding(
            "warning" if gpu["max_temp_c"] >= _NEAR_THE_LIMIT_C else "info",
            gpu["run"],
            "gpu_throttled",
            subject_of(gpu),
            message,
            evidence=rows_of("gpus.devices", cursor_on(gpu), run=gpu["run"]),
            title=title,
            host=gpu["host"],
        )
        yield Found(finding)
