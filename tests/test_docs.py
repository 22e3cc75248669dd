"""Every `python` block of the manual runs, in order, and every link leads somewhere."""

import re
from pathlib import Path

import pytest

from versions import NAMES_POLARS

FIT_ON_POLARS = {"README.md", "long-frame.md", "models.md"}
ROOT = Path(__file__).parents[1]
PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


@PAGES
def test_snippets_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    if not blocks:
        pytest.skip("the page has no Python")
    if page.name in FIT_ON_POLARS and not NAMES_POLARS:
        pytest.skip("these libraries cannot name Polars columns")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "snippet"}
    for block in blocks:
        exec(compile(block, page.name, "exec"), namespace)


@PAGES
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
