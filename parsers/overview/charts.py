"""In the chart's place, the overview shows the cursor's row in full."""

from parsers.core.model.figures import Figure, Note
from parsers.core.model.views import Focus


def finding_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(f"{row['rule']} · {row['subject']}", f"{row['message']}\nIn {row['run']}")


def file_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(row["path"], f"{row['status']}: {row['detail']}" if row["detail"] else row["status"])


def problem_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(row["path"], f"{row['problem']}\n{row['text']}" if row["text"] else row["problem"])
