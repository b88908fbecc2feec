"""The manual's code runs, page by page, in a folder that holds a copy of examples/.

A block that cannot run has the line `<!-- not run: the reason -->` above it, and is only compiled.
"""

import os
import re
import shutil
import tomllib
from dataclasses import fields
from inspect import getdoc
from pathlib import Path

import pytest
from api_reference import reference, result_classes
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(
    r"(?P<excuse><!-- not run: .+? -->\n+)?^```python\n(?P<code>(?s:.*?))^```$", re.MULTILINE
)
# tests/inspection/test_how_it_works.py runs that page, and checks what it prints.
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(DOCS.glob("*.md")))
    if "```python" in page.read_text("utf-8") and page.name != "how-it-works.md"
]


def run(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "A block is indented or not closed."
    for block in blocks:
        # The padding gives a traceback the page's own line numbers.
        padding = "\n" * text.count("\n", 0, block.start("code"))
        code = compile(padding + block["code"], str(page), "exec")
        if not block["excuse"]:
            exec(code, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    try:
        run(page)
    finally:
        pyplot.close("all")


def test_only_a_block_with_an_excuse_is_passed_over(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 0\n```\n<!-- not run: why -->\n```python\nx = 1\n```\n```python\n1 / x\n```"
    )
    with pytest.raises(ZeroDivisionError):
        run(page)


def test_every_page_is_in_the_navigation():
    sections = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    assert set(re.findall(r"[\w-]+\.md", str(sections))) == {p.name for p in DOCS.glob("*.md")}


def test_the_reference_is_up_to_date():
    page = DOCS / "api.md"
    introduction, marker, _ = page.read_text("utf-8").partition("-->\n\n")
    expected = introduction + marker + reference()
    if os.environ.get("WOODLOT_UPDATE_DOCS") == "1":
        page.write_text(expected, "utf-8")
    assert page.read_text("utf-8") == expected, "Run this test with WOODLOT_UPDATE_DOCS=1."


def test_the_reference_reaches_results_that_are_nested_or_come_from_methods():
    names = {kind.__name__ for kind in result_classes()}
    assert {"Trace", "Node", "OperatingPoint", "RoundResult"} <= names


@pytest.mark.parametrize("kind", result_classes(), ids=lambda kind: kind.__name__)
def test_a_results_docstring_describes_all_its_fields(kind):
    described = re.findall(r"^(\w+(?:, \w+)*)\n    ", getdoc(kind), re.MULTILINE)
    assert ", ".join(described) == ", ".join(f.name for f in fields(kind) if f.name[0] != "_")
