"""Uses an installed Woodlot that has no extra, no pandas and no pyarrow beside it.

Run it with that environment's python, from an empty folder. It ends by installing the plot extra.
"""

import io
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import woodlot
from woodlot.cli import main

CSV = Path(__file__).parents[2] / "examples" / "penguins.csv"
XLSX = Path(__file__).with_name("penguins.xlsx")
PROGRAMS = Path(sys.executable).parent


def program(name, *args):
    command = [PROGRAMS / name, *args]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def command(*args, status=0):
    """Run a command in this process, which saves importing scikit-learn again."""
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with redirect_stdout(stream), redirect_stderr(stream):
        found = main(list(map(str, args)))
    printed = stream.buffer.getvalue().decode()
    assert found == status, printed
    return printed


def check_the_environment():
    assert Path(woodlot.__file__).is_relative_to(sys.prefix), woodlot.__file__
    for package in ("pandas", "pyarrow", "matplotlib", "onnx", "treelite", "dask"):
        assert find_spec(package) is None, f"{package} is installed."
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", PROGRAMS / "woodlot", "--help"],
        check=True,
        capture_output=True,
        text=True,
    )
    assert "train" in imports.stdout
    assert "click" in imports.stderr
    assert "sklearn" not in imports.stderr


def check_the_commands(table):
    program("woodlot", "train", CSV, "--target", "species", "--out", "m.woodlot")
    predictions = program("woodlot", "predict", "m.woodlot", CSV)
    labels = [line.partition(",")[0] for line in predictions.splitlines()[1:]]
    assert np.mean(np.array(labels) == table["species"].to_numpy()) > 0.95

    table.write_parquet("penguins.parquet")
    for data in ("penguins.parquet", XLSX):
        command("train", data, "--target", "species", "--out", "again.woodlot")
        assert command("predict", "again.woodlot", data) == predictions
    command("predict", "m.woodlot", CSV, "--out", "predictions.parquet")
    assert woodlot.read_table("predictions.parquet")["prediction"].to_list() == labels

    assert "accuracy" in command("evaluate", "m.woodlot", CSV)
    assert "bill_length_mm" in command("describe", "m.woodlot")
    assert "Prediction: Adelie" in command("explain", "m.woodlot", CSV, "--row", 1)
    assert "Round 1" in command("trace", "m.woodlot", CSV, "--rounds", 1)
    assert "adaboost" in command("compare", CSV, "--target", "species", "--folds", 2)
    command("report", "m.woodlot", CSV, "--out", "report.html")
    assert "How it learnt" in Path("report.html").read_text("utf-8")


def check_the_library(table):
    table = table.drop_nulls("body_mass_g")
    for task, target in (("Classifier", "species"), ("Regressor", "body_mass_g")):
        X, y = table.drop(target), table[target]
        for family in ("DecisionTree", "RandomForest", "AdaBoost", "GradientBoosting"):
            model = getattr(woodlot, family + task)().fit(X, y)
            model.save("own.woodlot")
            assert (woodlot.load("own.woodlot").predict(X) == model.predict(X)).all()
            assert model.score(X, y) > 0.8
            assert woodlot.trace(model, X, y, rounds=1).rounds[0].to_frame().height >= 20
    values = woodlot.shap_values(model, X[:5])
    assert np.allclose(values.base_values + values.values.sum(axis=1), model.predict(X[:5]))
    assert woodlot.importance(model, X, y, n_repeats=1).values.max() > 0
    assert len(woodlot.partial_dependence(model, X, "species").average) == 3


def check_the_missing_extras():
    for extra, args in {
        "onnx": ("export", "m.woodlot", "--out", "m.onnx"),
        "treelite": ("export", "m.woodlot", "--out", "m.tl"),
        "dask": ("train", "*.parquet", "--target", "species", "--scheduler", "local"),
    }.items():
        assert f"Run: pip install '{extra}" in command(*args, status=2)

    try:
        woodlot.plot  # noqa: B018
    except ModuleNotFoundError as error:
        advice = shlex.split(re.search(r"Run: (.*) \(", str(error))[1])
    else:
        raise AssertionError("woodlot.plot was imported without matplotlib.")
    program(*advice, "--no-compile", "--quiet", "--disable-pip-version-check")
    program("python", "-c", "import woodlot as w; w.plot.tree(w.load('m.woodlot')).savefig('t')")
    assert Path("t.png").stat().st_size > 0


penguins = woodlot.read_table(CSV)
check_the_environment()
check_the_commands(penguins)
check_the_library(penguins)
check_the_missing_extras()
