"""Where a kind stands among the others. Each kind declares a `TAB` in its `__init__.py`.

That is apart from `kind.py`, which needs pandas: the first frame and `--help` list the tabs without importing it.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar


class JobPart(Enum):
    """What a kind's files are to a job."""

    OUTPUT = auto()  # a launch's own output; those of its ranks and streams make one job
    BENCHMARK = auto()  # each is a job by itself
    RECORDING = auto()  # joins the job whose output lies beside or above it, and without one its run is a job
    BACKGROUND = auto()  # a host's own log: as a recording, but without any output it joins the only recording nearby


@dataclass(frozen=True)
class Tab:
    """The tab of one kind of log."""

    kind: str
    digit: int  # the key that opens it, in every release
    job_part: JobPart = field(default=JobPart.RECORDING, kw_only=True)
    title: str = field(default="", kw_only=True)  # by default the kind, capitalised
    has_companions: bool = field(default=False, kw_only=True)  # some of its readers have a `read_with`

    has_runs: ClassVar[bool] = True  # its views begin with the column `run`, and two runs can be compared

    @property
    def label(self) -> str:
        return self.title or self.kind.capitalize()

    def covers(self, kind: str | None) -> bool:
        """Whether it speaks for the files and findings of that kind. None is a file that no kind knows."""
        return kind == self.kind


@dataclass(frozen=True)
class HomeTab(Tab):
    """The one tab that has no logs of its own, and speaks for all the others."""

    findings_view: str  # in full, such as "overview.findings"
    jobs_view: str
    causes_view: str  # the findings, folded under their roots
    files_view: str

    has_runs: ClassVar[bool] = False

    def covers(self, kind: str | None) -> bool:
        return True
