"""The rows of each view of GPUs."""

import pandas as pd

from parsers.core.model.findings import SEVERITIES
from parsers.core.model.views import Row
from parsers.core.tables.data import Data
from parsers.core.tables.table import rows_in
from parsers.gpus.analysis.devices import polled_gpus
from parsers.gpus.analysis.incidents import DEVICE, Incident, all_incidents, timed_events
from parsers.gpus.analysis.samples import all_samples
from parsers.gpus.analysis.xids import meaning_of
from parsers.gpus.findings.readings import symptoms_of
from parsers.gpus.records import LOST, OOM_KILL, SXID, XID

_PLACE = [*DEVICE, "file", "line"]


def devices(data: Data) -> pd.DataFrame:
    """A GPU that only a kernel log names has no samples."""
    polled = data.derived(polled_gpus).reset_index()
    notes = [_notes_on(gpu) for gpu in rows_in(polled)]
    row_of = {tuple(gpu[name] for name in DEVICE): row for row, gpu in enumerate(rows_in(polled))}
    only_logged = []
    for incident in _worst_of_each_gpu(data):
        last = incident.last
        row = row_of.get(tuple(last[name] for name in DEVICE), row_of.get((last["run"], None, last["bus_id"])))
        if row is None:
            only_logged.append({name: last[name] for name in _PLACE} | {"samples": 0, "note": incident.meaning.words})
        else:
            notes[row].insert(0, incident.meaning.words)
    polled["note"] = ["; ".join(own) or None for own in notes]
    logged = pd.DataFrame(only_logged, columns=[*_PLACE, "samples", "note"])
    texts = dict.fromkeys([*DEVICE, "file", "note"], "str")
    return pd.concat([polled.astype(texts), logged.astype(texts)], ignore_index=True)


def _worst_of_each_gpu(data: Data) -> list[Incident]:
    of_gpus = [incident for incident in data.derived(all_incidents) if incident.last["event"] != SXID]
    worst_last = sorted(of_gpus, key=lambda incident: -SEVERITIES.index(incident.meaning.severity))
    return list({tuple(incident.last[name] for name in DEVICE): incident for incident in worst_last}.values())


def _notes_on(gpu: Row) -> list[str]:
    notes = [symptom.words for symptom in symptoms_of(gpu)]
    if gpu["idle_from_poll"]:
        notes.append(f"idle from poll {gpu['idle_from_poll']:,.0f} while its peers are busy: a suspect in a hang")
    return notes


def events(data: Data) -> pd.DataFrame:
    """One row for each device and code, and for each kill. DCGM only knows a GPU's last Xid, and not its time."""
    logged = data.derived(timed_events)
    has_an_xid = (logged["event"] == XID).groupby([logged[name] for name in DEVICE], dropna=False).transform("any")
    logged = logged[~((logged["event"] == LOST) & has_an_xid)]
    kills = logged["line"].where(logged["event"] == OOM_KILL, 0)
    alike = logged.assign(kill=kills).groupby([*DEVICE, "event", "code", "is_fatal", "kill"], dropna=False, sort=False)
    rows = logged.assign(count=alike["line"].transform("size"), last_time=alike["time"].transform("last"))
    rows = rows[(alike.cumcount() == 0).to_numpy()]

    polled = data.derived(polled_gpus).dropna(subset="last_xid")
    of_dcgm = polled[[*DEVICE, "file"]].assign(line=polled["fault_line"], code=polled["last_xid"], event=XID)
    texts = dict.fromkeys([*DEVICE, "file", "event"], "str")
    rows = pd.concat([rows.astype(texts), of_dcgm.astype(texts | {"line": int, "code": "Int32"})], ignore_index=True)
    meanings = [meaning_of(row) for row in rows_in(rows)]
    return rows.assign(
        meaning=[meaning.words for meaning in meanings],
        blame=[meaning.blame.value for meaning in meanings],
        action=[meaning.action for meaning in meanings],
    )


def samples(data: Data) -> pd.DataFrame:
    return data.derived(all_samples)
