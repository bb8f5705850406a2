"""Throughput benchmarks: matrix products, transformer layers and collectives."""

from parsers.core.model.tabs import JobPart, Tab

TAB = Tab("throughput", digit=6, job_part=JobPart.BENCHMARK)
