"""What the command line hands to the explorer."""

from dataclasses import dataclass, field

from parsers.core.loading.settings import LoadSettings
from tui.explorer.pipe import Pipe


@dataclass(frozen=True)
class Startup:
    paths: list[str]
    settings: LoadSettings = field(default_factory=LoadSettings)
    options: dict[str, str] = field(default_factory=dict)
    pipes: list[Pipe] = field(default_factory=list)
    follow: bool = False
    ascii: bool = False
    theme: str = "dark"
    mouse: bool = True
    only_jobs: tuple[str, ...] = ()
    label: str = ""  # stays in view, to say that the data is generated
