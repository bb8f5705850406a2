"""The summary with which torchrun ends: a block of fields for each failed rank, and the first failure last."""

import re
from dataclasses import replace

from parsers.core.readers.prefixes import without_prefix
from parsers.training.readers.job_output.messages import Message, message_of_signal
from parsers.training.readers.job_output.tracebacks import MakeFault
from parsers.training.records.faults import Cause, Fault

SUMMARY_LINE = (
    r"(?P<root>Root Cause) \(first observed failure\)|"
    r"\s host {6}: (?P<host>\S+)|"
    r"\s rank {6}: (?P<rank>\d{1,7}) \(local_rank: (?P<local_rank>\d{1,7})\)|"
    r"\s exitcode {2}: (?P<code>-?\d{1,3}) \(pid"
)
_SUMMARY_LINE = re.compile(SUMMARY_LINE, re.ASCII)


class TorchrunSummary:
    def __init__(self) -> None:
        self._faults: list[Fault] = []
        self._is_root = False
        self._host: str | None = None
        self._rank: int | None = None
        self._local_rank: int | None = None

    def read(self, text: str, make_fault: MakeFault) -> bool:
        """Takes the next line. True if it is one of the summary's."""
        found = _SUMMARY_LINE.search(text)
        if not found:
            return False
        if found["root"]:
            self._is_root = True
        elif found["host"]:
            self._host = found["host"]
        elif found["rank"]:
            self._rank = int(found["rank"])
            self._local_rank = int(found["local_rank"])
        else:
            self._end_block(int(found["code"]), " ".join(without_prefix(text).split()), make_fault)
        return True

    def take_faults(self) -> list[Fault]:
        faults, self._faults = self._faults, []
        return faults

    def _end_block(self, code: int, quote: str, make_fault: MakeFault) -> None:
        # The other ranks' signals are torchrun's own, with which it ends them.
        died_of_signal = code < 0 and self._is_root
        message = message_of_signal(-code, quote) if died_of_signal else Message(Cause.EXIT, quote)
        fault = make_fault(message._replace(from_launcher=True))
        self._faults.append(
            replace(
                fault, rank=self._rank, local_rank=self._local_rank, host=self._host, is_launchers_root=self._is_root
            )
        )
        self._is_root = False
        self._host = self._rank = self._local_rank = None
