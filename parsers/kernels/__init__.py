"""Kernel traces: what each GPU ran, and which rank kept the others waiting."""

from parsers.core.model.tabs import Tab

TAB = Tab("kernels", digit=5)
