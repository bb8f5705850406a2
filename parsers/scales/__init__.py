"""Scale logs: the `amax` and scale of each call of each quantised layer."""

from parsers.core.model.tabs import Tab

TAB = Tab("scales", digit=2)
