"""Tensor dumps and checkpoints: their distributions, and what quantising them loses."""

from parsers.core.model.tabs import JobPart, Tab

TAB = Tab("tensors", digit=3, job_part=JobPart.FOLDER_OF_RECORDINGS)
