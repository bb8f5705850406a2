"""Saved results: one JSON object, one on each line, or a list of them."""

import re

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.readers.base import FileReader, NotThisFormatError, ReadJob
from parsers.core.readers.batch import Batch
from parsers.core.readers.json_values import json_at
from parsers.core.readers.line_reader import MalformedError
from parsers.core.sources.stream import Stream
from parsers.throughput.readers.serving.results import add_result
from parsers.throughput.records import SAVED_RESULTS

_LARGEST_FILE = 256 * MB
_BEGINNING = re.compile(rb"\s*\[?\s*\{")
_KEYS = (b'"request_rate"', b'"total_input_tokens"', b'"output_throughput"', b'"max_concurrency"', b'"backend"')
_FEWEST_KEYS = 3


class SavedResults(FileReader):
    format = SAVED_RESULTS
    is_text = True

    @classmethod
    def score(cls, head: bytes, name: str) -> float:
        return float(bool(_BEGINNING.match(head)) and sum(key in head for key in _KEYS) >= _FEWEST_KEYS)

    def read(self, stream: Stream, batch: Batch, job: ReadJob) -> None:
        text = _text_of(stream)
        line, counted_to = 1, 0
        start = text.find("{")
        while start >= 0:
            line += text.count("\n", counted_to, start)
            counted_to = start
            try:
                stated, end = json_at(text, start)
            except MalformedError as error:
                batch.reject(line, str(error))  # not quoted: it may hold a key
                end = text.find("\n{", start)
            else:
                if "output_throughput" in stated:
                    add_result(batch, line, {"model_path": _served_model(stated.get("server_info")), **stated})
            start = text.find("{", end) if end >= 0 else end
        if not batch.records and not batch.problems:
            raise NotThisFormatError


def _served_model(server_info: object) -> object:
    return server_info.get("model_path") if isinstance(server_info, dict) else None


def _text_of(stream: Stream) -> str:
    data = bytearray()
    for block in stream:
        data += block
        if len(data) > _LARGEST_FILE:
            raise UnreadableError(f"is larger than the limit of {_LARGEST_FILE // MB} MB for serving results")
    return data.decode(errors="replace")
