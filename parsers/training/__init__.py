"""Training logs: curves, runs and incidents, from what jobs write to their output."""

from parsers.core.model.tabs import JobPart, Tab

TAB = Tab("training", digit=4, job_part=JobPart.OUTPUT)
