"""Scale logs: the `amax` and scale of each call of each quantised layer."""
