"""The model of a run, and the algorithms that work on it."""
