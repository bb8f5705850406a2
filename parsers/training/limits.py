"""Bounds on what one training log may cost. All lie far above real use; docs/training.md lists them."""

from parsers.core.limits import MB

TRAINER_STATE_BYTES = 512 * MB
JSON_HISTORY_BYTES = 64 * MB
NAME_CHARACTERS = 200
SETTING_CHARACTERS = 2_000
LARGEST_STEP = 2**53  # beyond it, a float no longer holds every whole number
LATEST_TIME = 4_102_444_800  # the year 2100, in Unix seconds
FINDINGS_PER_RULE = 10  # in one run
