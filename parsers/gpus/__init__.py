"""GPU and host health: what the driver, the kernel and nvidia-smi saw."""

from parsers.core.model.tabs import JobPart, Tab

TAB = Tab("gpus", digit=8, job_part=JobPart.BACKGROUND, title="GPUs")
