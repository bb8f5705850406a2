"""The first tab: what is wrong, and what became of each file."""

from parsers.core.model.tabs import HomeTab

TAB = HomeTab(
    "overview",
    digit=1,
    findings_view="overview.findings",
    jobs_view="overview.jobs",
    causes_view="overview.causes",
    files_view="overview.files",
)
