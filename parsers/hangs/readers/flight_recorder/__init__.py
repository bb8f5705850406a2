"""Dumps of PyTorch's flight recorder: one rank's last collectives, as a pickle or as JSON."""

from parsers.hangs.readers.flight_recorder.reader import JsonDump, PickledDump

__all__ = ["JsonDump", "PickledDump"]
