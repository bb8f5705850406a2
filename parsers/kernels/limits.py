"""Bounds on what one trace may hold. All lie far above real use; docs/kernels.md lists them."""

from parsers.core.limits import MB

EVENT_BYTES = 16 * MB
HEADER_BYTES = 64 * MB
NESTING = 500
UNREADABLE_IN_A_ROW = 10_000
MERGED_PROCESSES = 1024
RANGE_NAMES = 100_000

# A clock that wrapped or was never read gives values far beyond these.
DURATION_HOURS = 24
SPAN_DAYS = 7
