"""Protobuf messages from a few lines of schema, so that no tracker's own package is needed."""

from collections.abc import Mapping
from typing import Any

Schema = Mapping[str, str]  # for each message, its fields: "1 double time, 5 Summary summary, 6 double* edges"


def message_classes(schema: Schema) -> dict[str, Any]:
    """Texts are best declared as bytes, since damaged UTF-8 would fail a whole record."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # slow, and seldom needed

    file = descriptor_pb2.FileDescriptorProto(name="schema", syntax="proto2")
    for name, fields in schema.items():
        message = file.message_type.add(name=name)
        for number, type, field_name in map(str.split, fields.split(",")):
            field = message.field.add(name=field_name, number=int(number))
            field.label = field.LABEL_REPEATED if type.endswith("*") else field.LABEL_OPTIONAL
            type = type.removesuffix("*")
            if type in schema:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{type}"
            else:
                field.type = getattr(field, f"TYPE_{type.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in schema}


def parsed(message_class: Any, data: bytes) -> Any:
    """None if it is damaged."""
    from google.protobuf.message import DecodeError

    try:
        return message_class.FromString(data)
    except DecodeError:
        return None


def text_of(data: bytes) -> str:
    return data.decode(errors="replace")
