"""The algorithms behind the throughput views and findings."""
