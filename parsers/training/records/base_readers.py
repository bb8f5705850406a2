"""The base classes of training's text readers."""

from typing import ClassVar

from parsers.core.readers.base import TextReader
from parsers.core.readers.batch import Batch
from parsers.core.readers.line_reader import LineReader
from parsers.training.records import FormatTraits
from parsers.training.records.adding import add_format_traits


class TrainingTextReader(TextReader):
    """Stores the format's traits with the records, where the analysis finds them."""

    traits: ClassVar[FormatTraits] = FormatTraits()

    def finish(self, batch: Batch) -> None:
        add_format_traits(batch, self.traits)


class TrainingLineReader(TrainingTextReader, LineReader):
    """For a format of one record a line. Its `read_record` adds rows with the functions in `adding`."""
