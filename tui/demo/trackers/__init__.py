"""One healthy fine-tuning job, as TensorBoard and W&B record it."""

from pathlib import Path

import numpy as np

from tui.demo import LABEL
from tui.demo.trackers.encoding import event_file, field, items, run_file, scalar_event

_START_S = 1_772_600_000
_STEPS = 200
_STEP_S = 2.0
_HISTORY, _CONFIG, _EXIT = 2, 5, 18  # W&B's records


def write(folder: Path, random: np.random.Generator) -> None:
    run = folder / "finetune/wandb/run-20260304_045320-demo"
    run.mkdir(parents=True, exist_ok=True)
    events, records = [], [field(_CONFIG, items(1, {"note": LABEL, "learning_rate": 2e-5}))]
    for step in range(1, _STEPS + 1):
        time_s = _START_S + step * _STEP_S
        loss = round(1.1 + 1.4 * float(np.exp(-step / 60)) + random.normal(0, 0.02), 4)
        events.append(scalar_event(time_s, step, "train/loss", loss))
        records.append(field(_HISTORY, items(1, {"train/loss": loss, "_step": step, "_timestamp": time_s})))
    (run / f"events.out.tfevents.{_START_S}.demo").write_bytes(event_file(events))
    (run / "run-demo.wandb").write_bytes(run_file([*records, field(_EXIT, b"")]))
