"""Follows one process's tracebacks, and makes one fault of each chain of exceptions."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum

from parsers.core.readers.prefixes import PREFIX, with_zeros_for_digits, without_prefix
from parsers.training.readers.job_output.messages import GOES_ON, START, Message, message_of_exception
from parsers.training.records.faults import GPU_CAUSES, Cause, Fault

# Python's heading ends its line, unless a second process wrote at once. rich draws a box around its own.
_HEADING = r"Traceback \(most recent call last\)(?::|[ ─]*╮)?\s*(?:$|Traceback|File )"
_FRAME = r' File "(?P<path>[^"]+)", line \d+(?:, in (?P<function>\S+)|\s*$)'
# These introduce a traceback that the process survives.
_IGNORED = rf"{START}(?:Exception ignored |--- Logging error ---|Error in atexit|Error processing line \d+ of \S+\.pth)"
_IN_THREAD = rf"{START}Exception in thread "
# These introduce a traceback that belongs to the one before.
_CHAINED = (
    r"During handling of the above exception|The above exception was the direct cause|"
    r"-- Process \d+ terminated with the following error|Original Traceback \(most recent call last\)|"
    r"Original exception was:"
)
_HYDRA = r"Error executing job with overrides"  # it prints a traceback without the outer frames, and exits
ANY_TRACEBACK_LINE = "|".join((_HEADING, _FRAME, _IGNORED, _IN_THREAD, GOES_ON, _CHAINED, _HYDRA))

_USUAL_NAME = r"[\w.]*(?:Error|Exception|Interrupt)(?:\(\w+\))?|StopIteration"
_DOTTED_NAME = r"(?:[a-z_]\w*\.)+(?:[A-Z]\w+|\w*error|timeout)"
# The prefixes match lazily, since `urllib3.exceptions.ReadTimeoutError: ` looks like a host's name.
_EXCEPTION = re.compile(
    rf"(?:{PREFIX}?\s*|.*(?:/s|/it)(?:, [^\]]*)?\])(?P<text>(?:{_USUAL_NAME}|{_DOTTED_NAME})(?::.*|\s*$))"
)
_RAISE = re.compile(r"\s\sraise (?:\w+\.)*(?P<name>[A-Z]\w+)")
_BOX_FRAME = re.compile(r"│ (?P<path>\S+):\d+ in (?P<function>\S+)")
_BOX_EDGES = ("│", "╭", "╰")
_RUNS_A_MODULE = "_run_module_as_main"
_CLEANS_UP = "_run_finalizers"  # multiprocessing prints what goes wrong in it, and goes on
_OUTERMOST_FUNCTIONS = ("<module>", _RUNS_A_MODULE, None)  # a syntax error's frame has none
_THREAD = re.compile(r"[/\\](?:threading|wandb/sdk/internal/internal_util)\.py$")
# Ranks that write at once double each piece: `KeyErrorKeyError: : 'a''a'`.
_DOUBLED = re.compile(r"(?P<name>[\w.]{4,80}?)(?P=name)+(?:: ?)*(?P<message>.{0,300}?)(?P=message)*")
_LAUNCHER = re.compile(r"(?:^|/)(?:torchrun|torch/distributed/(?:run|launch)\.py)$")

_HEADING_PATTERN = re.compile(_HEADING)
_FRAME_PATTERN = re.compile(_FRAME)
_CHAINED_PATTERN = re.compile(_CHAINED)

_MOST_LINES_OF_A_REASON = 3
_LONGEST_HEADLESS_REASON = 200  # characters; a longer message that ends in a colon says enough
# Within a chain, these say no more than that something else went wrong.
_VAGUE_CAUSES = (Cause.EXCEPTION, Cause.LOST_PEER, Cause.LOST_WORKER, Cause.EXIT)

MakeFault = Callable[[Message], Fault]  # for the line that is being read


class _Excuse(Enum):
    """Why a traceback does not end its process, by the line that introduces it."""

    IGNORED = re.compile(_IGNORED)
    THREAD = re.compile(_IN_THREAD)
    CAUGHT = re.compile(GOES_ON)


@dataclass
class _Chain:
    """Tracebacks that belong together: each was raised while the one before was handled, or wraps the next."""

    heading: Fault | None = None
    exceptions: list[Fault] = field(default_factory=list)
    excuse: _Excuse | None = None
    flushes_late: bool = False
    is_uncaught: bool = False
    is_launchers: bool = False

    def fault(self) -> Fault | None:
        """The first exception that gives a definite cause, or else the last: the others were handled."""
        definite = [fault for fault in self.exceptions if fault.cause not in _VAGUE_CAUSES]
        # Of several with that cause, the last is the original, and those before it only wrap it.
        candidates = [fault for fault in definite if fault.cause is definite[0].cause] or self.exceptions
        fault = candidates[-1] if candidates else self.heading
        if fault is None or self._is_harmless(fault):
            return None
        ends_the_process = self.is_uncaught or self.is_launchers or fault.cause is Cause.INTERRUPT
        return replace(
            fault,
            may_be_handled=not ends_the_process,
            flushes_late=self.flushes_late,
            from_launcher=fault.from_launcher or self.is_launchers,
        )

    def _is_harmless(self, fault: Fault) -> bool:
        if self.excuse is _Excuse.THREAD:
            return fault.cause not in GPU_CAUSES  # a helper thread can die alone, unless the GPU failed it
        if self.excuse is _Excuse.CAUGHT:
            return not self.is_uncaught
        return self.excuse is _Excuse.IGNORED


class Tracebacks:
    """Ranks without a label share one of these, so several tracebacks may be open at once."""

    def __init__(self) -> None:
        self._ended: list[Fault] = []
        self._chain = _Chain()
        self._open = 0  # tracebacks whose exception is yet to come
        self._announced = False  # the chain is ready for the next heading
        self._at_first_frame = False
        self._lead = ""  # what a logger writes before each line, with zeros for its digits
        self._raised_name: str | None = None
        self._reason_lines_wanted = 0

    def read(self, text: str, make_fault: MakeFault) -> bool:
        """Takes the next line. True if it is part of a traceback."""
        is_introduction = self._read_introduction(text)
        if _HEADING_PATTERN.search(text):
            self._read_heading(make_fault(Message(Cause.TRACEBACK, "Traceback (most recent call last):")))
            return True
        if is_introduction:
            return self._chain.excuse is not _Excuse.CAUGHT
        if frame := _FRAME_PATTERN.search(text) or (self._open and _BOX_FRAME.search(text)):
            self._read_frame(frame, text)
            return True
        body = self._without_lead(text)
        if self._announced and not self._chain.heading and without_prefix(body).strip():
            self._chain.excuse = None  # it was for a notice without a traceback
        if self._open:
            return self._read_below_frames(body, make_fault)
        return self._read_reason(without_prefix(body).strip())

    def lose_track(self) -> None:
        """Notes that other output has come between, so that no later line is taken for this traceback's."""
        self._open = 0
        self._reason_lines_wanted = 0
        self._announced = False

    def take_faults(self, at_end: bool = False) -> list[Fault]:
        """The faults of the chains that have ended since the last call."""
        if at_end:
            self._begin_chain()
        ended, self._ended = self._ended, []
        return ended

    def _begin_chain(self) -> None:
        if fault := self._chain.fault():
            self._ended.append(fault)
        self._chain = _Chain()

    def _read_introduction(self, text: str) -> bool:
        excuse = next((excuse for excuse in _Excuse if excuse.value.search(text)), None)
        if excuse is _Excuse.CAUGHT and self._open:  # another thread's line, or the exception's own words
            return False
        if excuse:
            self._begin_chain()
            self._chain.excuse = excuse
        elif _HYDRA in text:
            self._begin_chain()
            self._chain.is_uncaught = True
        elif not _CHAINED_PATTERN.search(text):
            return False
        self._announced = True
        self._reason_lines_wanted = 0
        return True

    def _read_heading(self, heading: Fault) -> None:
        # Ranks that write at once garble each other's exceptions, so a chain with one does not wait for the rest.
        if not self._announced and (self._chain.exceptions or not self._open):
            self._begin_chain()
            self._open = 0
        self._chain.heading = self._chain.heading or heading
        self._open += 1
        self._announced = False
        self._at_first_frame = True
        self._reason_lines_wanted = 0

    def _read_frame(self, frame: re.Match[str], text: str) -> None:
        if not self._open:
            # A syntax error has no heading, and nor has the traceback within a Ray error.
            if frame["function"] is None and not self._announced:
                self._begin_chain()
                self._at_first_frame = True
            self._open = 1
            self._announced = False
        # Where the program catches an exception and prints it, the traceback begins in the function that caught it.
        if self._at_first_frame and frame["function"] in _OUTERMOST_FUNCTIONS:
            self._chain.is_uncaught = True
        if self._at_first_frame and _THREAD.search(frame["path"]) and not self._chain.excuse:
            self._chain.excuse = _Excuse.THREAD
        if self._at_first_frame and frame["function"] == _CLEANS_UP:
            self._chain.excuse = _Excuse.IGNORED
        if self._at_first_frame and frame["function"] == _RUNS_A_MODULE:
            self._chain.flushes_late = True
        if _LAUNCHER.search(frame["path"]):
            self._chain.is_launchers = True
        self._at_first_frame = False
        self._lead = with_zeros_for_digits(text[: frame.start()].rstrip())

    def _without_lead(self, text: str) -> str:
        has_lead = with_zeros_for_digits(text[: len(self._lead)]) == self._lead
        return text[len(self._lead) :] if has_lead else text

    def _read_below_frames(self, body: str, make_fault: MakeFault) -> bool:
        """Reads a line of source code, or the exception."""
        bare = without_prefix(body)
        if bare.lstrip().startswith(_BOX_EDGES):
            return True
        if exception := self._exception_in(body):
            self._add_exception(exception, make_fault)
            return True
        if raised := _RAISE.search(bare):
            self._raised_name = raised["name"]
        return bare.startswith("  ")

    def _exception_in(self, body: str) -> str | None:
        if found := _EXCEPTION.match(body):
            return _undoubled(found["text"].strip())
        bare = without_prefix(body).strip()
        name, _, _ = bare.partition(":")
        return bare if name == self._raised_name else None

    def _add_exception(self, text: str, make_fault: MakeFault) -> None:
        self._chain.exceptions.append(make_fault(message_of_exception(text)))
        self._open -= 1
        self._raised_name = None
        self._reason_lines_wanted = _MOST_LINES_OF_A_REASON

    def _read_reason(self, text: str) -> bool:
        """Adds a line to the last exception, if that has left its reason to the lines below."""
        if not self._reason_lines_wanted:
            return False
        self._reason_lines_wanted -= 1
        if not text:
            return False
        last = self._chain.exceptions[-1]
        continues_a_bare_name = ":" not in last.text and text.startswith(":")  # two ranks wrote at once
        follows_a_colon = last.text.endswith(":") and len(last.text) < _LONGEST_HEADLESS_REASON
        if last.cause is not Cause.EXCEPTION or not (continues_a_bare_name or follows_a_colon):
            self._reason_lines_wanted = 0
            return False
        message = message_of_exception(f"{last.text}{'' if continues_a_bare_name else ' '}{text}")
        self._chain.exceptions[-1] = replace(last, cause=message.cause, text=message.quote, signal=message.signal)
        return True


def _undoubled(exception: str) -> str:
    if found := _DOUBLED.fullmatch(exception):
        return f"{found['name']}: {found['message']}".rstrip()
    name, _, _ = exception.partition(":")
    first, *_ = re.split(rf"(?<=[^\s.(]){re.escape(name)}", exception)  # the next rank's may begin on the same line
    return first
