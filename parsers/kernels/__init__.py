"""Kernel traces: what each GPU ran, and which rank kept the others waiting."""

from parsers.core.model.tabs import JobPart, Tab

TAB = Tab("kernels", digit=5, job_part=JobPart.FOLDER_OF_RECORDINGS)
