"""In the charts' place, the overview shows the cursor's row in full, and then what proves it."""

from collections import defaultdict
from collections.abc import Iterator

from parsers.core.model.figures import Branch, Figure, Note, Tree
from parsers.core.model.findings import Finding, Rows, SourceLine, Target, rows_of
from parsers.core.model.views import Chart, Focus
from parsers.core.tables.data import OverviewData
from parsers.core.tables.evidence import figure_of
from parsers.core.words import counted
from parsers.overview.causes import FoldedCause, folded, folded_causes
from parsers.overview.findings import JobFinding, all_findings
from parsers.overview.jobs import STILL_READING

_MOST_CAUSES_OF_A_JOB = 12


def cause_in_full(focus: Focus) -> Figure:
    cause = _overview(focus).derived(folded_causes)[focus.row["number"]]
    return Tree(focus.row["job"], list(_branches(cause)))


def job_in_full(focus: Focus) -> Figure:
    data, job = _overview(focus), focus.row["job"]
    if job in data.unfinished_jobs:
        return Tree(job, [Branch(f"{STILL_READING}.")])
    causes = folded(data.derived(_findings_by_job).get(job, []))
    branches: list[Branch] = []
    for cause in causes[:_MOST_CAUSES_OF_A_JOB]:
        branches += _branches(cause)
        if others := data.derived(_others_alike).get(cause.roots[0].finding.key):
            branches.append(Branch(f"The same in {counted(others, 'other job')}: see Causes.", depth=1))
    if len(causes) > _MOST_CAUSES_OF_A_JOB:
        branches.append(Branch(f"And {len(causes) - _MOST_CAUSES_OF_A_JOB:,} more: J shows only this job."))
    contents = f"{counted(focus.row['files'], 'file')} with {focus.row['kinds'] or 'nothing that is known'}"
    return Tree(job, branches or [Branch(f"No findings in its {contents}.")])


def finding_in_full(focus: Focus) -> Figure:
    row = focus.row
    branches = [
        Branch(row["title"], 0, row["severity"], _place_of(row["evidence"], row["run"])),
        Branch(row["message"]),
    ]
    if row["caused_by"]:
        branches.append(Branch(f"Caused by {row['caused_by']}."))
    return Tree(row["rule"], branches)


def file_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(row["path"], f"{row['status']}: {row['detail']}" if row["detail"] else row["status"])


def problem_in_full(focus: Focus) -> Figure:
    row = focus.row
    return Note(row["path"], f"{row['problem']}\n{row['text']}" if row["text"] else row["problem"])


def evidence(focus: Focus) -> Figure | None:
    return figure_of(_overview(focus), focus.row["evidence"])


def damaged_lines(focus: Focus) -> Figure | None:
    line = focus.row["line"]
    return figure_of(_overview(focus), SourceLine(focus.row["path"], line)) if line else None


def of_the_job(number: int) -> Chart:
    """The chart of the n-th kind of log in the cursor's job, unless its evidence is already that."""

    def chart(focus: Focus) -> Figure | None:
        targets = list(_main_rows(_overview(focus), focus.row["job"]))
        shown = focus.row["evidence"]
        if isinstance(shown, Rows):
            targets = [target for target in targets if target.view.partition(".")[0] != shown.view.partition(".")[0]]
        return figure_of(_overview(focus), targets[number]) if number < len(targets) else None

    return chart


def _main_rows(data: OverviewData, job: str) -> Iterator[Rows]:
    for own in data.kinds:
        if run := next((run for file, run in own.runs.items() if own.job_of(file) == job), None):
            yield rows_of(own.kind.first_view(own.only(run)), run=run)


def _overview(focus: Focus) -> OverviewData:
    assert isinstance(focus.data, OverviewData)
    return focus.data


def _findings_by_job(data: OverviewData) -> dict[str, list[JobFinding]]:
    by_job = defaultdict(list)
    for each in data.derived(all_findings):
        by_job[each.job].append(each)
    return by_job


def _others_alike(data: OverviewData) -> dict[object, int]:
    """For each root's key, how many other jobs have the same cause."""
    return {root.finding.key: len(cause.jobs) - 1 for cause in data.derived(folded_causes) for root in cause.roots}


def _branches(cause: FoldedCause) -> Iterator[Branch]:
    root: Finding = cause.roots[0].finding
    yield Branch(root.title, 0, cause.severity, _place_of(root.evidence, root.run))
    yield from cause.branches()
    yield Branch(root.message)


def _place_of(evidence: Target, run: str) -> str:
    if isinstance(evidence, SourceLine):
        return f"{evidence.file.rpartition('/')[2]}:{evidence.line}"
    return run.rpartition("/")[2]
