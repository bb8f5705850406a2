"""From the records of one job to a verdict on it."""
