import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest

import woodlot
from woodlot import plot

NAMES = ["$x_$", "_[bold]", "<script>"]


def written(figure):
    """Return the figure's text as SVG holds it. Mathematics would be in pieces, or not parse."""
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return [element.text or "" for element in ElementTree.fromstring(file.getvalue()).iter()]


@pytest.fixture(scope="module")
def figures():
    X = pl.DataFrame({"$x_$": NAMES * 10, "$y_$": np.arange(30.0)})
    y, size = pl.Series("$x_$", NAMES * 10), pl.Series("$x_$", [1.0, 2.0, 3.0] * 10)
    model = woodlot.DecisionTreeClassifier().fit(X, y)
    binary = woodlot.DecisionTreeClassifier().fit(X, y.replace({"_[bold]": "!", "<script>": "!"}))
    regressor = woodlot.DecisionTreeRegressor().fit(X, size)
    values = woodlot.shap_values(regressor, X)
    return {
        "tree": lambda: plot.tree(regressor),
        "roc": lambda: plot.roc(model, X, y),
        "confusion": lambda: plot.confusion_matrix(model, X, y),
        "calibration": lambda: plot.calibration(binary, X, binary.predict(X)),
        "residuals": lambda: plot.residuals(regressor, X, size),
        "importance": lambda: plot.importance(woodlot.importance(model, X, method="shap")),
        "categories": lambda: plot.partial_dependence(woodlot.partial_dependence(model, X, "$x_$")),
        "line": lambda: plot.partial_dependence(woodlot.partial_dependence(model, X, "$y_$")),
        "summary": lambda: plot.shap_summary(values),
        "waterfall": lambda: plot.shap_waterfall(values),
    }


def test_a_users_text_stays_text_in_every_plot(figures):
    for name, draw in figures.items():
        assert any("$x_$" in text for text in written(draw())), name


def test_a_legend_keeps_every_name(figures):
    assert set(NAMES) <= set(written(figures["line"]()))


def test_without_matplotlib_the_error_gives_the_install_command():
    program = "import sys; sys.modules['matplotlib'] = None; import woodlot.plot"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install '.[plot]'" in run.stderr
