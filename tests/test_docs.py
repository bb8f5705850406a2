import re
from pathlib import Path

import pytest

from docs.generate import PAGE, reference

ROOT = Path(__file__).parents[1]


def test_the_reference_is_current():
    assert PAGE.read_text() == reference(), "run: python -m docs.generate"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
