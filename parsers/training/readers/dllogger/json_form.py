"""dllogger's JSON form: `DLLL {"timestamp": ..., "step": ..., "data": {...}}`."""

import re

from parsers.core.readers.numbers import number_of
from parsers.training.readers.dllogger.steps import PARAMETER, announce, locate
from parsers.training.records.adding import Entries, Place
from parsers.training.records.base_readers import LineReader
from parsers.training.records.values import MalformedError, has_json_object, json_object


class DlloggerJson(LineReader):
    format = "dllogger JSON"
    signature = r'DLLL\s+\{\s*"'
    token = re.compile(signature)

    def is_closed(self, body: str) -> bool:
        return has_json_object(body)

    def read_record(self, at: Place, lead: str, body: str, entries: Entries) -> None:
        record = json_object(body.removeprefix("DLLL"))
        if record.get("type") != "METADATA":
            if "data" not in record:
                raise MalformedError('the record has no "data"')
            self._read_data(at, record, entries)
        entries.batch.records += 1

    def _read_data(self, at: Place, record: dict[str, object], entries: Entries) -> None:
        data = record["data"] if isinstance(record["data"], dict) else {"data": record["data"]}
        entries.stamp(at, number_of(record.get("timestamp")))
        if record.get("step") == PARAMETER:
            entries.settings(at.line, "", data)
        else:
            locate(at, record.get("step"))
            entries.numbers_within(at, data)
        announce(at, data, entries)
