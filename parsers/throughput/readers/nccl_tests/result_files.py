"""What the readers of the tests' result files share."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.readers.json_values import json_at, storable
from parsers.core.readers.line_reader import MalformedError
from parsers.core.sources.stream import Stream
from parsers.throughput.readers.nccl_tests.layout import Transfer, wrong_count

_LARGEST_FILE = 64 * MB
LONGEST_TEXT = 200
_LARGEST_SIZE = 2**62
BAD_FIGURES = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
NO_RESULT = "a result without its size, time or bandwidths"
_SEPARATOR = re.compile(r"\s*,?\s*")


class ResultText:
    """A whole file, which is read from start to end."""

    def __init__(self, stream: Stream) -> None:
        data = bytearray()
        for block in stream:
            data += block
            if len(data) > _LARGEST_FILE:
                raise UnreadableError(f"is larger than the limit of {_LARGEST_FILE // MB} MB for a file of results")
        self.text = data.decode(stream.encoding, errors="replace")
        self._position = 0
        self._line = 1

    def line_at(self, position: int) -> int:
        self._line += self.text.count("\n", self._position, position) - self.text.count("\n", position, self._position)
        self._position = position
        return self._line

    def items_of(self, key: str) -> Iterator[tuple[int, Any]]:
        """The whole items of a list, each with its line."""
        opening = re.search(rf'"{key}"\s*:\s*\[', self.text)
        position = opening.end() if opening else len(self.text)
        with suppress(MalformedError):  # at the list's end too
            while separator := _SEPARATOR.match(self.text, position):
                item, position = json_at(self.text, separator.end())
                yield self.line_at(separator.end()), item

    def object_of(self, key: str) -> tuple[int, dict[str, Any]] | None:
        if opening := re.search(rf'"{key}"\s*:\s*(?=\{{)', self.text):
            with suppress(MalformedError):
                return self.line_at(opening.start()), json_at(self.text, opening.end())[0]
        return None


def transfer_of(result: Mapping[str, Any], in_place: bool, figures: tuple[Any, Any, Any], wrong: object) -> Transfer:
    size = int(result["size"])
    if not 0 <= size < _LARGEST_SIZE:
        raise ValueError
    time_us, algbw, busbw = map(float, figures)
    return {
        "bytes": size,
        "dtype": storable(result["type"], LONGEST_TEXT),
        "redop": storable(result.get("redop", ""), LONGEST_TEXT) or None,
        "in_place": in_place,
        "time_us": time_us,
        "algbw_gb_s": algbw,
        "busbw_gb_s": busbw,
        "wrong": None if wrong in (None, "") else wrong_count(str(wrong)),
    }
