"""NVIDIA's dllogger, in its two forms."""

from parsers.training.readers.dllogger.json_form import DlloggerJson
from parsers.training.readers.dllogger.stdout import DlloggerStdout

__all__ = ["DlloggerJson", "DlloggerStdout"]
