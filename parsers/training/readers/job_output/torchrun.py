"""A fault for each rank in torchrun's summary."""

from dataclasses import replace

from parsers.core.readers.prefixes import without_prefix
from parsers.core.readers.torchrun import FailedRank, Summary
from parsers.training.readers.job_output.messages import Message, message_of_signal
from parsers.training.readers.job_output.tracebacks import MakeFault
from parsers.training.records.faults import Cause, Fault


class TorchrunSummary:
    def __init__(self) -> None:
        self._faults: list[Fault] = []
        self._summary = Summary()

    def read(self, text: str, make_fault: MakeFault) -> bool:
        """Takes the next line. True if it is one of the summary's."""
        is_its_own = self._summary.read(text)
        if failed := self._summary.ended:
            self._faults.append(_fault_of(failed, " ".join(without_prefix(text).split()), make_fault))
        return is_its_own

    def take_faults(self) -> list[Fault]:
        faults, self._faults = self._faults, []
        return faults


def _fault_of(failed: FailedRank, quote: str, make_fault: MakeFault) -> Fault:
    # The other ranks' signals are torchrun's own, with which it ends them.
    died_of_signal = failed.code < 0 and failed.is_root
    message = message_of_signal(-failed.code, quote) if died_of_signal else Message(Cause.EXIT, quote)
    return replace(
        make_fault(message._replace(from_launcher=True)),
        rank=failed.rank,
        local_rank=failed.local_rank,
        host=failed.host,
        wall_s=failed.wall_s,
        is_launchers_root=failed.is_root,
    )
