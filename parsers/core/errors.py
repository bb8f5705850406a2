"""The failures that are told to the user as they are, without a traceback."""


class GpulensError(Exception):
    """A wrong call. The message names the cause and the way on."""


class UnreadableError(Exception):
    """A file that cannot be read at all. It is listed with this cause, and the other files still open."""


class CancelledError(Exception):
    """The user quit, or no longer needs the result."""


def cause_of(error: OSError) -> str:
    """An operating system's error in plain words, without its number and path."""
    return (error.strerror or str(error)).lower()
