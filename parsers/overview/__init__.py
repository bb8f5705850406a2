"""The first tab: what is wrong, and what became of each file."""
