import re
import shutil
from pathlib import Path

from matplotlib import pyplot

ROOT = Path(__file__).parents[3]


def test_the_guides_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    guide = (ROOT / "docs" / "inspection.md").read_text("utf-8")
    exec("".join(re.findall("```python\n(.*?)```", guide, re.S)), {})
    pyplot.close("all")
    assert {"tree.png", "shap.png", "report.html"} <= {path.name for path in tmp_path.iterdir()}
