"""Training logs: curves, runs and incidents, from what jobs write to their output."""

from parsers.core.model.tabs import Tab

TAB = Tab("training", digit=4)
