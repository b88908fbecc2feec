"""Runs the page's code. With WOODLOT_UPDATE_DOCS=1, it rewrites the output and the pictures."""

import os
import re
from pathlib import Path

import matplotlib

matplotlib.use("Agg")
from matplotlib import pyplot

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "how-it-works.md"
EXAMPLE = re.compile(
    r"(?P<block>```python\n(?P<code>.*?)```\n)"
    r"(?:\n```text\n.*?```\n|(?=\n!\[[^\]]*\]\((?P<picture>[^)]*)\)))?",
    re.DOTALL,
)


def test_the_page_shows_what_its_code_prints(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    is_update, names = os.environ.get("WOODLOT_UPDATE_DOCS") == "1", {}

    def run(example):
        exec(example["code"], names)
        assert bool(pyplot.get_fignums()) == bool(example["picture"])
        if example["picture"]:
            if is_update:
                pyplot.savefig(PAGE.parent / example["picture"], dpi=80, bbox_inches="tight")
            assert (PAGE.parent / example["picture"]).is_file()
            pyplot.close("all")
        printed = capsys.readouterr().out
        return example["block"] + (f"\n```text\n{printed}```\n" if printed else "")

    pyplot.close("all")
    written = PAGE.read_text("utf-8")
    true, n_examples = EXAMPLE.subn(run, written)
    assert n_examples > 0
    if is_update:
        PAGE.write_text(true, "utf-8")
    assert PAGE.read_text("utf-8") == true, "Run this test with WOODLOT_UPDATE_DOCS=1."


def test_the_page_shows_the_table_that_it_reads():
    rows = re.findall(r"^\| \d+ \| (.*) \|$", PAGE.read_text("utf-8"), re.MULTILINE)
    lines = (ROOT / "examples" / "tax.csv").read_text().splitlines()
    assert [row.replace(" | ", ",") for row in rows] == lines[1:]
