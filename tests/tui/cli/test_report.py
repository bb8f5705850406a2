"""`report`, `--group-by`, `views VIEW`, and the answers of `compare`."""

from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt

from tests.logs import gemm_log, scale_line, training_log

HOSTILE = "<script>alert(1)</script>\"'><img src=x>[a](http://b)```|*x*"
ALLOWED = {
    "html",
    "meta",
    "title",
    "style",
    "h1",
    "h2",
    "h3",
    "nav",
    "a",
    "p",
    "section",
    "div",
    "table",
    "tr",
    "th",
    "td",
    "span",
    "small",
    "b",
    "pre",
    "mark",
    "blockquote",
    "figure",
    "figcaption",
    "svg",
    "text",
    "polyline",
    "circle",
    "rect",
}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_page_has_every_kind_and_loads_nothing(gpulens, demo, tmp_path):
    assert gpulens("report", demo, "-o", "r.html").code == 0
    page = Page((tmp_path / "r.html").read_text())
    chapters = [value for name, value in page.attributes if name == "id"]
    assert chapters == ["Jobs", "Findings", "Scales", "Tensors", "Training", "Kernels", "Throughput", "Hangs", "GPUs"]
    assert page.tags.count("svg") >= len(chapters)
    assert set(page.tags) <= ALLOWED
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert "url(" not in page.text


def test_users_text_stays_text_in_a_report(gpulens, write):
    log = write("".join(scale_line(HOSTILE, amax) for amax in (1, 2, 900)), "a.txt")
    page = Page(gpulens("report", log, "--as", "html").out)
    assert set(page.tags) <= ALLOWED
    assert HOSTILE in page.text

    rendered = Page(MarkdownIt("commonmark").enable("table").render(gpulens("report", log).out))
    assert not {"script", "img", "a", "em"} & set(rendered.tags)
    assert HOSTILE in rendered.text


def test_a_report_refuses_another_format_and_an_input(gpulens, write):
    log = write(scale_line("a", 1), "a.md")
    assert "html or md" in gpulens("report", log, "-o", "r.pdf").err
    assert "one of the inputs" in gpulens("report", log, "-o", log).err


def test_groups_pool_each_column_as_it_declares(gpulens, demo):
    calls = gpulens("export", "kernels.calls", demo, "--as", "json").json
    groups = gpulens("export", "kernels.calls", demo, "--group-by", "class,rank", "--as", "json").json
    group = next(row for row in groups if (row["class"], row["rank"]) == ("comm", 5))
    own = [row for row in calls if (row["class"], row["rank"]) == ("comm", 5)]
    assert len(groups) == 16
    assert group["rows"] == len(own)
    assert group["dur_ms"] == pytest.approx(sum(row["dur_ms"] for row in own))
    assert group["busbw_gb_s"] == pytest.approx(np.mean([row["busbw_gb_s"] for row in own]))
    assert group["share_frac"] == pytest.approx(group["dur_ms"] / sum(row["dur_ms"] for row in calls))
    assert "stream" not in group
    assert {row["wait_ms"] for row in groups if row["class"] == "compute"} == {None}


def test_groups_say_how_many_runs_they_pool(gpulens, write):
    logs = [write(scale_line("a", 1), name) for name in ("x.txt", "y.txt")]
    (group,) = gpulens("export", "scales.records", *logs, "--group-by", "layer", "--as", "json").json
    assert (group["rows"], group["runs"]) == (2, 2)


def test_one_views_columns(gpulens):
    assert {row["view"] for row in gpulens("views", "kernels.ranks", "--as", "json").json} == {"kernels.ranks"}
    assert gpulens("views", "kernels.rank").code == 2


def test_help_groups_the_options_by_kind(gpulens):
    sections = gpulens("export", "--help").out.split("\n\n")
    assert "--gpu" in next(section for section in sections if section.startswith("Throughput:"))


def test_a_comparison_begins_with_its_answer(gpulens, write):
    before = write(gemm_log([(f"{size}x8x8", 100) for size in range(1, 10)]), "old.out")
    after = write(gemm_log([(f"{size}x8x8", 90 + size) for size in range(1, 10)]), "new.out")
    assert gpulens("compare", before, after).out.splitlines()[0] == (
        "new.out is 5% slower than old.out at the median of 9 shapes; the middle half lie between -7.0% and -3.0%."
    )


def test_two_training_runs(gpulens, write):
    before = write(training_log([3, 2.5, 2.25, 2]), "a.log")
    after = write(training_log([3.5, 2, 1.75, 1.5], learning_rate=0.2), "b.log")
    out = gpulens("compare", before, after).out
    assert "It is lower at 3 of 4 logged steps, with a median difference of -0.5." in out
    assert "Settings that differ: lr 0.1 → 0.2." in out
    assert "loss · b.log − a.log" in out
    (row,) = gpulens("compare", before, after, "--view", "training.settings", "--as", "json").json
    assert (row["key"], row["before"], row["after"], row["status"]) == ("lr", "0.1", "0.2", "changed")


def test_the_real_nvfp4_run_lies_below_the_bf16_run(gpulens, samples):
    runs = [samples / "training/torchtitan" / name for name in ("llama3_bf16.txt", "llama3_nvfp4.txt")]
    assert "lower at 72 of 77" in gpulens("compare", *runs).out


def test_a_group_of_different_metrics_has_no_mean(gpulens, write):
    log = write("".join(f"step {step} loss={4 - step} lr=0.001\n" for step in (1, 2, 3)))
    (mixed,) = gpulens("export", "training.points", log, "--group-by", "run", "--as", "json").json
    assert mixed["value"] is None
    groups = gpulens("export", "training.points", log, "--group-by", "metric", "--as", "json").json
    assert {group["metric"]: group["value"] for group in groups} == pytest.approx({"loss": 2, "lr": 0.001})


def test_markdown_quotes_a_long_line_whole(gpulens, write):
    error = f"RuntimeError: {'very ' * 60}last words"
    log = write(f'step 1 loss=2\nstep 2 loss=1\nTraceback (most recent call last):\n  File "a.py", line 1\n{error}\n')
    assert error in gpulens("report", log, "--as", "md").out
