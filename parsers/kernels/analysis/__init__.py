"""The algorithms behind the kernel views and findings, and the tables of tracks and events that they share."""
