"""A small table as bytes. Pickle takes a table apart column by column, which costs several times as much."""

import pyarrow as pa


def table_to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    stream: bytes = sink.getvalue().to_pybytes()
    return stream


def table_from_bytes(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()
