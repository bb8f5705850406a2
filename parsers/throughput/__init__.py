"""Throughput benchmarks: matrix products, transformer layers and collectives."""

from parsers.core.model.tabs import Tab

TAB = Tab("throughput", digit=6)
