"""Bounds on what one tensor file may cost. All lie far above real use; docs/tensors.md lists them.

The bounds on a pickle are with its reader, in parsers/core/readers/pickles.py.
"""

from parsers.core.limits import KB, MB

# A larger file is only listed until its statistics are asked for.
READ_AT_ONCE_BYTES = 16 * MB

NESTING = 100
SAFETENSORS_HEADER_BYTES = 100 * MB
INDEX_BYTES = 100 * MB
NPY_HEADER_BYTES = 64 * KB  # an array of numbers needs under 2 kB, and NumPy takes seconds to parse 1 MB

TENSORS = 200_000
AXES = 32
NAME_CHARACTERS = 500
DTYPE_CHARACTERS = 40
CHANNELS = 1 << 19

# Views can repeat stored values without end. A file's tensors may have this many values between them.
FREE_VALUES = 1 << 28
VALUES_PER_BYTE = 64
