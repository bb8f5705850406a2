"""Bounds on what one input may cost. All lie far above real use; docs/inputs.md lists them."""

KB = 1 << 10
MB = 1 << 20

LINE_BYTES = 16 * MB
FILES = 100_000
DISTINCT_NAMES = 1_000_000
PROBLEMS_LISTED = 1_000

# Gzip cannot pass 1,032 to 1, and real logs stay under 200 to 1 in any format.
DECOMPRESSION_RATIO = 1_000
DECOMPRESSION_FREE_BYTES = 256 * MB

# How far we look for a first record in a file that was only found in a folder, and shows no sign of being a log.
SEARCH_BYTES = 32 * MB
