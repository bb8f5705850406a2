"""Files that are decoded whole."""

from typing import TypeVar

import msgspec

from parsers.core.errors import UnreadableError
from parsers.core.limits import MB
from parsers.core.sources.stream import Stream
from parsers.hangs import limits

T = TypeVar("T")


def whole(stream: Stream) -> bytes:
    data = stream.read(limits.DOCUMENT_BYTES + 1)
    if len(data) > limits.DOCUMENT_BYTES:
        raise UnreadableError(f"is larger than the limit of {limits.DOCUMENT_BYTES // MB} MB")
    return data


def decoded(data: bytes, type: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=type, strict=False)
    except msgspec.ValidationError as error:
        raise UnreadableError(f"has a field of the wrong type: {error}") from None
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise UnreadableError(f"its JSON is damaged or cut short ({error})") from None
