"""Bounds on what one input may cost. All lie far above real use; docs/hangs.md lists them."""

from parsers.core.limits import MB

DOCUMENT_BYTES = 256 * MB  # of a dump or a JSON report
ENTRIES = 500_000  # of a dump
RANKS = 200_000
FRAMES = 200  # of a stack; outer ones are left out
