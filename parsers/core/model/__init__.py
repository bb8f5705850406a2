"""The vocabulary in which a kind declares itself. It imports nothing heavy."""
