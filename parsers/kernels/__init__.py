"""Kernel traces: what each GPU ran, and which rank kept the others waiting."""
