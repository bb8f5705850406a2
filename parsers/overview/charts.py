"""In the chart's place, the overview shows the cursor's row in full."""

from parsers.core.model.figures import Figure, Note
from parsers.core.model.views import Focus


def cause_in_full(focus: Focus) -> Figure:
    row = focus.row
    branches = [f"└ {branch}" for branch in (row["explains"] or "").splitlines()]
    return Note(f"{row['rule']} · {row['subject']}", "\n".join([row["message"], *branches, f"In {row['run']}"]))


def job_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(row["job"], row["message"] or "No error or warning.")


def finding_in_full(focus: Focus) -> Figure:
    row = focus.row
    cause = f", caused by {row['caused_by']}" if row["caused_by"] else ""
    return Note(f"{row['rule']} · {row['subject']}", f"{row['message']}\nIn {row['run']}{cause}")


def file_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(row["path"], f"{row['status']}: {row['detail']}" if row["detail"] else row["status"])


def problem_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(row["path"], f"{row['problem']}\n{row['text']}" if row["text"] else row["problem"])
