"""Training logs: curves, runs and incidents, from what jobs write to their output."""
