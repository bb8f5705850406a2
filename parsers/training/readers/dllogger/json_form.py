"""dllogger's JSON form: `DLLL {"timestamp": ..., "step": ..., "data": {...}}`."""

from parsers.core.readers.json_values import has_json_object, json_object
from parsers.core.readers.line_reader import LineRecord, MalformedError, RowBuffer
from parsers.core.readers.numbers import number_of
from parsers.training.readers.dllogger.steps import PARAMETER, add_implied_event, set_position
from parsers.training.records.adding import Origin, add_nested_points, add_settings
from parsers.training.records.base_readers import TrainingLineReader


class DlloggerJson(TrainingLineReader):
    format = "dllogger JSON"
    signature = r'DLLL\s+\{\s*"'

    def is_closed(self, body: str) -> bool:
        return has_json_object(body)

    def read_record(self, record: LineRecord, rows: RowBuffer) -> None:
        fields = json_object(record.body.removeprefix("DLLL"))
        if fields.get("type") == "METADATA":
            return
        if "data" not in fields:
            raise MalformedError('the record has no "data"')
        data = fields["data"]
        if not isinstance(data, dict):
            data = {"data": data}

        origin = Origin.of(record)
        origin.set_time(number_of(fields.get("timestamp")), rows.batch)
        if fields.get("step") == PARAMETER:
            add_settings(rows, record.line, "", data)
        else:
            set_position(origin, fields.get("step"))
            add_nested_points(rows, origin, data)
        add_implied_event(rows, origin, data)
