"""Throughput benchmarks: matrix products, transformer layers and collectives."""
